#include "store/metadata.h"

#include <glob.h>
#include <string.h>

#include "unit.h"

/* With ' for ". */
static struct metadata *parse(const char *text)
{
	CLEANUP(free) char *copy = strdup(text);
	for (char *quote = copy; (quote = strchr(quote, '\''));)
		*quote = '"';

	CLEANUP(fclose) FILE *stream = fmemopen(copy, strlen(copy), "r");
	struct metadata *metadata = NULL;
	assert_int_equal(metadata_read(stream, &metadata, NULL), 0);
	return metadata;
}

static char *text_of(const struct metadata *metadata)
{
	char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	assert_int_equal(metadata_write(metadata, stream), 0);
	fclose(stream);
	return text;
}

static void assert_same(const struct metadata *first, const struct metadata *second)
{
	CLEANUP(free) char *one = text_of(first);
	CLEANUP(free) char *other = text_of(second);
	assert_string_equal(one, other);
}

TEST(a_file_of_the_first_release_is_written_back_with_every_key)
{
	glob_t found;
	assert_int_equal(glob("tests/samples/format-1/*/*.json", 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		CLEANUP(fclose) FILE *stream = fopen(found.gl_pathv[i], "re");
		CLEANUP(metadata_free) struct metadata *metadata = NULL;
		CLEANUP(metadata_free) struct metadata *copy = NULL;
		assert_int_equal(metadata_read(stream, &metadata, NULL), 0);
		assert_int_equal(metadata_copy(metadata, &copy), 0);
		metadata_free(TAKE(metadata));

		CLEANUP(free) char *text = text_of(copy);
		CLEANUP(json_decref) json_t *written = json_loads(text, 0, NULL);
		CLEANUP(json_decref) json_t *original = json_load_file(found.gl_pathv[i], 0, NULL);
		CLEANUP(json_decref) json_t *both = json_deep_copy(written);
		/* Later releases may write more keys, but must change none of these. */
		assert_int_equal(json_object_update_recursive(both, original), 0);
		assert_true(json_equal(both, written));
	}
	globfree(&found);
}

TEST(counts_add_levels_take_the_larger_and_shares_are_weighed)
{
	CLEANUP(metadata_free)
	struct metadata *earlier =
		parse("{'start_ns':0,'end_ns':10,'end':'a','notes':['x'],'daemon':{'cpu_ns':1,'rss_bytes':9},"
		      "'unnamed':[{'file':'a','weight_share':0.5},{'file':'c','weight_share':0.25}],"
		      "'kinds':{'cpu':{'total':30,'lost':{'ring':1},'whole_share':1.0,'step_us':1000}}}");
	CLEANUP(metadata_free)
	struct metadata *later =
		parse("{'start_ns':10,'end_ns':20,'end':'b','notes':['x','y'],'daemon':{'cpu_ns':2,'rss_bytes':8},"
		      "'unnamed':[{'file':'c','weight_share':0.5},{'file':'b','weight_share':0.25,'pid':7}],'merged':2,"
		      "'kinds':{'cpu':{'total':10,'lost':{'ring':2,'map':3},'whole_share':0.5,'step_us':2000}}}");
	CLEANUP(metadata_free)
	struct metadata *expected =
		parse("{'start_ns':0,'end_ns':20,'end':'b','notes':['x','y'],'daemon':{'cpu_ns':3,'rss_bytes':9},"
		      "'unnamed':[{'file':'a','weight_share':0.25},{'file':'c','weight_share':0.375},"
		      "{'file':'b','weight_share':0.125,'pid':7}],'merged':3,"
		      "'kinds':{'cpu':{'total':40,'lost':{'ring':3,'map':3},'whole_share':0.875,'step_us':2000}}}");
	CLEANUP(metadata_free) struct metadata *sum = NULL;

	assert_int_equal(metadata_merge(earlier, later, &sum), 0);
	assert_same(sum, expected);
	assert_int_equal(counts_get(&sum->kinds[KIND_CPU].lost, "ring"), 3);
	assert_float_equal(sum->kinds[KIND_CPU].whole_share, 0.875, 1e-6);
}

TEST(a_key_of_the_wrong_type_reads_as_missing)
{
	CLEANUP(metadata_free)
	struct metadata *odd =
		parse("{'start_ns':'x','end_ns':-5,'host':7,'target':[],'group_by':[1],'notes':{},'unnamed':[3],"
		      "'daemon':4,'kinds':{'cpu':5,'later':{}},'added':true}");
	CLEANUP(metadata_free) struct metadata *empty = parse("[]");

	assert_same(odd, empty);
	assert_false(odd->kinds[KIND_CPU].is_on || odd->has_daemon || odd->host);
}

TEST(each_setting_keeps_two_windows_apart)
{
	const char *const others[] = { "{'host':'b'}",   "{'target':{'value':'1'}}", "{'rate_hz':9}",
				       "{'lines':true}", "{'group_by':['pid']}",     "{'unwind':'fp'}" };
	CLEANUP(metadata_free) struct metadata *plain = parse("{}");
	CLEANUP(metadata_free) struct metadata *alike = parse("{'kernel':'7','end_ns':3}");

	assert_true(metadata_can_merge(plain, alike));
	for (size_t i = 0; i < LENGTH(others); i++) {
		CLEANUP(metadata_free) struct metadata *other = parse(others[i]);
		assert_false(metadata_can_merge(plain, other));
		assert_true(metadata_can_merge(other, other));
	}
}

TEST(counts_past_the_limit_keep_their_sum)
{
	CLEANUP(metadata_free) struct metadata *metadata = parse("{}");
	struct counts *lost = &metadata->kinds[KIND_CPU].lost;

	for (int i = 0; i < 100; i++) {
		char name[16];
		snprintf(name, sizeof(name), "cause%d", i);
		assert_int_equal(counts_add(lost, metadata_keep(metadata, name), 2), 0);
	}
	assert_int_equal(counts_sum(lost), 200);
	assert_int_equal(counts_get(lost, "other"), 2 * (100 - 64));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_of_the_first_release_is_written_back_with_every_key),
		cmocka_unit_test(counts_add_levels_take_the_larger_and_shares_are_weighed),
		cmocka_unit_test(a_key_of_the_wrong_type_reads_as_missing),
		cmocka_unit_test(each_setting_keeps_two_windows_apart),
		cmocka_unit_test(counts_past_the_limit_keep_their_sum),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
