# Scenes for tests/e2e/runtimes/test_ruby.py: `ruby shop.rb SCENE SECONDS` says "ready", and begins at a line of input.

def count_up(times)
  sum = i = 0
  while i < times
    sum = (sum + i * i) % 1009
    i += 1
  end
  sum
end

def cpu_seconds
  Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)
end

def repeat
  finish = cpu_seconds + Float(ARGV[1])
  yield while cpu_seconds < finish
end

class Business
  def audit
    count_up(10_000)
  end
end

class Shop < Business
  def sell
    count_up(30_000)
  end

  def self.größe
    count_up(5000)
  end

  def rank
    (1..10).sort_by { |_item| count_up(500) }
  end

  def restock
    File.read("/dev/urandom", 50_000)
  end
end

def errand
  count_up(5000)
end

def trade
  shop = Shop.new
  shop.sell
  shop.audit
  Shop.größe
  shop.rank
  shop.restock
  Fiber.new { errand }.resume
end

def business
  repeat { trade }
end

def seller
  repeat { count_up(10_000) }
end

def buyer
  repeat { count_up(10_000) }
end

def doze
  sleep
end

def fetch_job(queue)
  queue.pop
end

def threads
  # Beside busy threads, a new one may wait for the global lock until the end.
  waiters = [Thread.new { doze }, Thread.new { fetch_job(Queue.new) }]
  sleep 0.001 until waiters.all?(&:stop?)
  [Thread.new { seller }, Thread.new { buyer }].each(&:join)
end

# Prints the stack as Ruby sees it, the root first, and then waits in it for good.
def confess
  puts caller_locations(0).reverse.map(&:label).inspect
  $stdin.gets
end

module Staff
  def self.serve
    "clerk" =~ /l/
    [1].each_with_index do
      raise "closed"
    rescue RuntimeError
      (1..1).each { confess }
    end
  end
end

def nested
  Staff.serve
end

def greet
  confess
end

def visit
  [1].map { greet }
end

# Each method lives for a moment, in a file of the same number, while the heap is compacted.
def churn
  number = 0
  repeat do
    number += 1
    maker = Class.new
    maker.class_eval("def make_#{number}() = wrap_#{number}\ndef wrap_#{number}() = (count_up(20_000); GC.compact if #{number % 20} == 0)",
                     "part_#{number}.rb")
    maker.new.send("make_#{number}")
  end
end

$stdout.sync = true
puts "ready"
$stdin.gets
send(ARGV[0])
exit!(0)
