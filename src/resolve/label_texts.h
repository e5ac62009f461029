/* One window's objects and command lines. A process chooses these texts, so it may have only so many of each sort;
 * further ones become LABEL_OVERFLOW. */
#pragma once

#include "base/intern.h"
#include "base/table.h"
#include "profile/labels.h"

#define NO_TEXT 0
#define MAX_TEXTS_OF_A_SORT 64

/* Each reason's objects are a sort, so that many small files cannot crowd out the one slow peer. */
struct text_sort {
	uint32_t pid;
	/* An enum wait_reason; REASON_NONE for command lines. */
	uint16_t reason;
	/* Long waits have a further share, for they are rare and may come late. */
	uint16_t is_long_wait;
};

struct label_texts {
	/* Each is a struct text_sort and then the text. */
	struct intern entries;
	struct table sorts;
};

void label_texts_init(struct label_texts *texts);
void label_texts_release(struct label_texts *texts);

/* NO_TEXT for an empty text, and when out of memory. */
uint32_t label_texts_add(struct label_texts *texts, struct text_sort sort, const char *text);
uint32_t label_texts_copy(struct label_texts *to, const struct label_texts *from, uint32_t id);
/* A text that stands in for one that is there already, and so needs no share of its own. */
uint32_t label_texts_derive(struct label_texts *texts, uint32_t id, const char *text);

/* The command line that was last added for a process, or NO_TEXT. */
uint32_t label_texts_last_cmdline(const struct label_texts *texts, uint32_t pid);

/* NULL for NO_TEXT. */
const char *label_texts_get(const struct label_texts *texts, uint32_t id);

size_t label_texts_bytes(const struct label_texts *texts);
