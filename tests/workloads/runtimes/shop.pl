# Scenes for tests/e2e/runtimes/test_perl.py: `perl shop.pl SCENE SECONDS` says "ready", and begins at a line of input.
use strict;
use utf8;
use warnings;

sub count_up {
    my ($times, $sum) = (shift, 0);
    for my $i (1 .. $times) {
        $sum = ($sum + $i * $i) % 1009;
    }
    return $sum;
}

sub cpu_seconds { my ($user, $system) = times; return $user + $system }

sub repeat {
    my $work = shift;
    my $end = cpu_seconds() + $ARGV[1];
    $work->() while cpu_seconds() < $end;
}

package Business;

sub audit { main::count_up(5000) }

package Shop;
our @ISA = ("Business");
use overload '""' => \&describe;

sub sell { main::count_up(15000) }
sub größe { main::count_up(2500) }
sub describe { main::count_up(2500) }
sub by_price { main::count_up(200); return 0 }
sub rank { my @ranked = sort by_price 1 .. 12 }

sub restock {
    open my $source, "<", "/dev/urandom" or die;
    sysread $source, my $bytes, 50000;
}

package main;

sub trade {
    my $shop = bless {}, "Shop";
    $shop->sell;
    $shop->audit;
    eval { $shop->größe };
    my $text = "$shop";
    $shop->rank;
    $shop->restock;
}

sub business { repeat(\&trade) }

# Prints the stack as Perl sees it, the root first, and then waits in it for good.
sub confess {
    my @names;
    for (my $level = 0; my @frame = caller $level; $level++) {
        unshift @names, $frame[3] if $frame[3] ne "(eval)" || defined $frame[6];
    }
    print "[", join(",", map { qq("$_") } @names), "]\n";
    <STDIN>;
}

sub nested {
    my sub lexical { confess() }
    my $clerk = sub { my @sorted = sort { eval "lexical(); 1"; 0 } 1, 2 };
    for (1) { eval { $clerk->() } }
}

# Each sub lives for a moment, in a package and a file of the same number.
sub churn {
    my $number = 0;
    repeat(sub {
        $number++;
        eval qq(#line 1 "part_$number.pl"\npackage Part_$number; sub make_$number { main::count_up(5000) } make_$number());
        delete $::{"Part_${number}::"};
    });
}

# Two subs that do nothing take turns at one depth, each with a caller of its own.
sub tick { }
sub tock { }
sub ticker { tick() }
sub tocker { tock() }
sub clock { repeat(sub { ticker(), tocker() for 1 .. 1000 }) }

sub seller { repeat(sub { count_up(5000) }) }
sub buyer { repeat(sub { count_up(5000) }) }

sub two_threads {
    require threads;
    $_->join for map { threads->create($_) } \&seller, \&buyer;
}

$| = 1;
print "ready\n";
<STDIN>;
main->can($ARGV[0])->();
