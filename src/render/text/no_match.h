/* Says why a selection kept no samples. */
#pragma once

#include "profile/merge.h"

/* -EINVAL if the filter chooses or groups by a label that the profile cannot have. Only ebprofd's own profiles may lack
 * one that is asked for; `profile` is NULL for a directory of them. */
int no_match_check_labels(const struct profile_filter *filter, const struct profile *profile, struct problem *problem);

/* With the filter's census, it names the condition that nothing met, and the values that there are. */
struct problem no_match_explain(const struct profile_filter *filter);
