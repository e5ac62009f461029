/* The accounts behind struct names_budget. */
#pragma once

#include "helper/names/names.h"

/* Changes what one holder is charged to `bytes`. */
void budget_charge(struct names_budget *budget, size_t *charged_bytes, size_t bytes);

/* Whether memory that is held as long as its file is open may grow by that much. */
bool budget_admits(const struct names_budget *budget, uint64_t bytes);

bool budget_has_time(const struct names_budget *budget);

/* Charges the time since a reading of the monotonic clock. */
void budget_spend_time(struct names_budget *budget, uint64_t started_ns);
