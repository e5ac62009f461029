<?php
// Scenes for tests/e2e/runtimes/test_php.py: `php shop.php SCENE SECONDS` says "ready", and begins at a line of input.
namespace Market;

function count_up(int $times): int
{
    $sum = 0;
    for ($i = 0; $i < $times; $i++) {
        $sum = ($sum + $i * $i) % 1009; // busy line
    }
    return $sum;
}

function cpu_seconds(): float
{
    $usage = getrusage();
    return $usage["ru_utime.tv_sec"] + $usage["ru_stime.tv_sec"] + ($usage["ru_utime.tv_usec"] + $usage["ru_stime.tv_usec"]) / 1e6;
}

function repeat(callable $work): void
{
    for ($end = cpu_seconds() + $GLOBALS["argv"][2]; cpu_seconds() < $end;) {
        $work();
    }
}

class Business
{
    public function audit(): int
    {
        return count_up(20000);
    }
}

class Shop extends Business
{
    public function sell(): int
    {
        return count_up(60000);
    }

    public static function größe(): int
    {
        return count_up(10000);
    }

    public function rank(): array
    {
        return array_map("Market\price", range(1, 10));
    }

    public function restock(): void
    {
        file_get_contents("/dev/urandom", false, null, 0, 50000);
    }
}

function price(int $item): int
{
    return count_up(1000);
}

function shelf()
{
    yield count_up(10000);
}

function aisle()
{
    yield from shelf();
}

function floors()
{
    yield from aisle();
}

function errand(): void
{
    count_up(10000);
}

function trade(): void
{
    $shop = new Shop();
    $shop->sell();
    $shop->audit();
    Shop::größe();
    $shop->rank();
    $shop->restock();
    foreach (floors() as $unused);
    if (class_exists("Fiber")) {
        (new \Fiber("Market\\errand"))->start();
    }
}

function business(): void
{
    repeat("Market\\trade");
}

// Prints the stack as PHP sees it, the root first, and then waits in it for good.
function confess()
{
    $name = fn($frame) => (isset($frame["class"]) ? strtok($frame["class"], "\0") . "::" : "") . strtok($frame["function"], "\0");
    echo json_encode(array_reverse(array_map($name, debug_backtrace()))), "\n";
    yield fgets(STDIN);
}

function delegate()
{
    yield from confess();
}

function nested(): void
{
    $clerk = new class extends Shop {
        public function serve(): void
        {
            $list = [1, 2];
            usort($list, function () {
                foreach (delegate() as $unused);
                return 0;
            });
        }
    };
    $clerk->serve();
}

function search(): void
{
    $text = str_repeat("ab", 2000) . "c";
    repeat(function () use ($text) {
        for ($i = 0; $i < 100; $i++) {
            preg_match("/(ab)+c|b[^a]/", $text);
        }
    });
}

function descend(int $depth): int
{
    return $depth ? 1 + descend($depth - 1) : count_up(200000);
}

function deep(): void
{
    repeat(fn() => descend(500) + descend(5000));
}

echo "ready\n";
fgets(STDIN);
("Market\\" . $argv[1])();
