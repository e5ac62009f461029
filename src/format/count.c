#include "format/count.h"

#include <errno.h>
#include <stdbool.h>

#include "profile/description.h"

/* Enough for 64 bits and every decimal, and few enough for 128. */
#define MAX_DIGITS_VALUE ((unsigned __int128)UINT64_MAX << 40)
#define MAX_EXPONENT 1000

static bool is_digit(char character)
{
	return character >= '0' && character <= '9';
}

static unsigned __int128 shift_right(unsigned __int128 digits, int64_t places)
{
	for (; places > 1 && digits; places--)
		digits /= 10;
	return places > 0 ? (digits + 5) / 10 : digits;
}

static int parse_exponent(const char *text, const char *end, int64_t *ret)
{
	int64_t exponent = 0;

	if (*text != 'e' && *text != 'E')
		return -EINVAL;
	bool negative = ++text < end && *text == '-';
	text += text < end && (negative || *text == '+');
	if (text == end)
		return -EINVAL;
	for (; text < end; text++) {
		if (!is_digit(*text))
			return -EINVAL;
		exponent = MIN(exponent * 10 + (*text - '0'), MAX_EXPONENT);
	}
	*ret = negative ? -exponent : exponent;
	return 0;
}

static int normalize(unsigned __int128 digits, int64_t decimals, struct count *ret)
{
	for (; decimals < 0 && digits && digits <= UINT64_MAX; decimals++)
		digits *= 10;
	if (decimals > DESCRIPTION_MAX_DECIMALS) {
		digits = shift_right(digits, decimals - DESCRIPTION_MAX_DECIMALS);
		decimals = DESCRIPTION_MAX_DECIMALS;
	}
	for (; decimals > 0 && digits % 10 == 0; decimals--)
		digits /= 10;
	if (shift_right(digits, decimals) > UINT64_MAX)
		return -EOVERFLOW;
	*ret = (struct count){ digits, MAX(decimals, 0) };
	return 0;
}

int count_parse(const char *text, size_t length, struct count *ret)
{
	const char *end = text + length;
	unsigned __int128 digits = 0;
	int64_t decimals = 0, exponent = 0;
	bool any_digit = false, in_fraction = false;

	for (text += length && *text == '+'; text < end; text++) {
		if (*text == '.' && !in_fraction) {
			in_fraction = true;
			continue;
		}
		if (!is_digit(*text))
			break;
		any_digit = true;
		if (digits < MAX_DIGITS_VALUE) {
			digits = digits * 10 + (*text - '0');
			decimals += in_fraction;
		} else {
			decimals -= !in_fraction;
		}
	}
	if (!any_digit || (text < end && parse_exponent(text, end, &exponent)))
		return -EINVAL;
	return normalize(digits, decimals - exponent, ret);
}

unsigned __int128 count_scale(struct count count, uint32_t decimals)
{
	for (; count.decimals < decimals; count.decimals++)
		count.digits *= 10;
	return shift_right(count.digits, count.decimals - decimals);
}
