// Spends its time in a lambda and in a call operator, and pulls in a good deal of inlined library code.
#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <map>
#include <string>
#include <vector>

static volatile unsigned long sink;

namespace shop
{
struct Mixer {
	__attribute__((noinline)) void operator()(int rounds, const std::string &) const
	{
		for (int i = 0; i < rounds; i++)
			sink ^= i;
	}
};
} // namespace shop

namespace
{
struct Till {
	__attribute__((noinline)) void count(int rounds, char) const
	{
		auto add = [rounds](int step) __attribute__((always_inline))
		{
			for (int i = 0; i < rounds; i++)
				sink += step;
		};
		add(3);
	}
};
} // namespace

int main(int argc, char **argv)
{
	std::vector<std::string> words(argv, argv + argc);
	std::map<std::string, std::vector<int>> places;

	std::sort(words.begin(), words.end(), [](const auto &a, const auto &b) { return a.size() < b.size(); });
	std::stable_sort(words.begin(), words.end());
	for (const auto &word : words)
		places[word].push_back(argc);

	auto spin = [&](long rounds) __attribute__((noinline))
	{
		for (long i = 0; i < rounds; i++)
			sink += places.size();
	};
	while (clock() < atol(argv[1]) * (CLOCKS_PER_SEC / 1000)) {
		spin(1000000);
		shop::Mixer()(1000000, words[0]);
		Till().count(1000000, 'x');
	}
}
