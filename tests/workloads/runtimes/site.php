<?php
// A site for PHP-FPM. /page/N runs a module of its own, and /order asks a slow service.

function render(int $number): void
{
    require __DIR__ . "/module$number.php";
}

function ask_warehouse(): string
{
    $socket = stream_socket_client("tcp://127.0.0.1:" . file_get_contents(__DIR__ . "/warehouse-port"));
    fwrite($socket, "stock?\n");
    return fgets($socket);
}

if ($_SERVER["REQUEST_URI"] == "/order") {
    echo ask_warehouse();
} else {
    render(random_int(0, 19));
}
