#include "format/checksum.h"

#include <zlib.h>

#include "unit.h"

TEST(it_is_zlibs_at_every_length_and_from_any_start)
{
	char bytes[1000];

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (char)(i * i * 31 >> 3);
	for (size_t cut = 0; cut <= sizeof(bytes); cut++) {
		uint32_t first = checksum_extend(0, bytes, cut);
		assert_int_equal(first, crc32(0, (const Bytef *)bytes, cut));
		assert_int_equal(checksum_extend(first, bytes + cut, sizeof(bytes) - cut),
				 crc32(0, (const Bytef *)bytes, sizeof(bytes)));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(it_is_zlibs_at_every_length_and_from_any_start) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
