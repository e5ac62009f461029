# A WEBrick site: `ruby site.rb PORT WAREHOUSE_PORT`. /page computes, and /order asks a slow service.
require "erb"
require "socket"
require "webrick"

PAGE = ERB.new("<% 500.times do |row| %><li><%= ERB::Util.h(row * row) %></li><% end %>")

def ask_warehouse
  TCPSocket.open("127.0.0.1", ARGV[1]) do |socket|
    socket.puts "stock?"
    socket.gets
  end
end

server = WEBrick::HTTPServer.new(BindAddress: "127.0.0.1", Port: ARGV[0], AccessLog: [], Logger: WEBrick::Log.new(File::NULL))
server.mount_proc("/page") { |_request, response| response.body = PAGE.result }
server.mount_proc("/order") { |_request, response| response.body = ask_warehouse }
server.start
