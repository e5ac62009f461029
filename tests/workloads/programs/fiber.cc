// Spends a sixth of a second in a fiber of Boost.Context.
#include <boost/context/fiber.hpp>
#include <ctime>

namespace context = boost::context;

__attribute__((noinline)) static context::fiber in_fiber(context::fiber &&caller)
{
	volatile unsigned sink = 0;

	while (std::clock() < CLOCKS_PER_SEC / 6)
		for (unsigned round = 0; round < 100000; round++)
			sink = round;
	return std::move(caller);
}

int main()
{
	context::fiber fiber{ in_fiber };

	fiber = std::move(fiber).resume();
}
