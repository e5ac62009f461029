/* The tables that one OTLP request shares. Each entry is kept once, and entry 0 of each table is empty.
 * A call that fails returns 0 and sets `error`. */
#pragma once

#include "otlp.pb-c.h"
#include "profile/profile.h"

enum otlp_table {
	OTLP_MAPPINGS,
	OTLP_LOCATIONS,
	OTLP_FUNCTIONS,
	OTLP_LINKS,
	OTLP_STRINGS,
	OTLP_ATTRIBUTES,
	OTLP_STACKS,
	OTLP_TABLE_COUNT,
};

typedef ARRAY(uint8_t) otlp_bytes;

/* A zeroed one is empty. */
struct otlp_dictionary {
	struct intern tables[OTLP_TABLE_COUNT];
	/* At least the size that it packs to. */
	size_t size;
	int error;
	otlp_bytes scratch;
	ARRAY(int32_t) locations;
};

void otlp_dictionary_release(struct otlp_dictionary *dictionary);

/* Packs any message onto the end of `bytes`. */
int otlp_append(otlp_bytes *bytes, const void *message);

/* It points to the text. With is_number, a text of digits becomes an integer. */
Otlp__AnyValue otlp_value(const char *text, bool is_number);

int32_t otlp_string(struct otlp_dictionary *dictionary, const char *text);
int32_t otlp_attribute(struct otlp_dictionary *dictionary, const char *key, Otlp__AnyValue value);
int32_t otlp_stack(struct otlp_dictionary *dictionary, const struct profile *profile, uint32_t id);

int otlp_dictionary_pack(struct otlp_dictionary *dictionary, otlp_bytes *bytes);
