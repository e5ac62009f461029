/* From the name in a symbol table to the one a person would write. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool demangle_is_mangled(const char *symbol);

/* The function's own part of a symbol: without glibc's __GI_ before it, or a version (@GLIBC_2.2.5) or the compiler's
 * marks on a copy (.cold, .isra.0) after it. The result points into symbol. */
const char *demangle_stem(const char *symbol, size_t *ret_length);

/* The stem, and for C++ and Rust its demangled form without argument lists or hashes. A name that is too long loses
 * its template arguments first and then its end. size is at least 4. */
void demangle(const char *symbol, char *ret_text, size_t size);
