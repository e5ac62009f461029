/* Labels from paths that are told, as the kernel tells them. None of these cgroups exists. */
#include "allocation.h"
#include "cgroup/cgroup.h"
#include "cgroup/path.h"
#include "scratch.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define NODE_ID "fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210"
#define UID "1b4e28ba-2fa1-11d2-883f-0016d3cca427"
#define UID_ "1b4e28ba_2fa1_11d2_883f_0016d3cca427"
#define STATIC_UID "5f4dcc3b5aa765d61d8327deb882cf99"
#define POD_PATH "/kubepods/burstable/pod" UID
#define FIRST_ID (UINT64_C(1) << 40)

TEST(paths_of_every_runtime_are_understood)
{
	static const struct {
		const char *path, *unit, *container_id, *pod_uid;
	} cases[] = {
		{ "/", "", "", "" },
		{ "/system.slice/nginx.service", "nginx.service", "", "" },
		{ "/system.slice/system-getty.slice/getty@tty1.service/sub", "getty@tty1.service", "", "" },
		{ "/system.slice/_cpu.service", "cpu.service", "", "" },
		{ "/user.slice/user-1000.slice/user@1000.service/app.slice/a\\x2db.service", "a\\x2db.service", "",
		  "" },
		{ "/system.slice/podman.service", "podman.service", "", "" },
		{ "/docker/" ID, "", ID, "" },
		{ "/system.slice/docker-" ID ".scope", "docker-" ID ".scope", ID, "" },
		{ "/machine.slice/libpod-" ID ".scope/container", "libpod-" ID ".scope", ID, "" },
		{ "/machine.slice/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope", "", "" },
		{ "/machine.slice/machine-libpod_pod_" ID ".slice", "", "", "" },
		{ "/libpod_parent/" NODE_ID "/libpod-" ID, "", ID, "" },
		{ "/docker/" ID "0", "", "", "" },
		{ POD_PATH "/" ID, "", ID, UID },
		{ POD_PATH "/" ID "/docker/" NODE_ID, "", ID, UID },
		{ "/kubepods/pod" STATIC_UID "/crio-" ID, "", ID, STATIC_UID },
		{ "/kubepods.slice/kubepods-pod" UID_ ".slice/crio-" ID ".scope", "crio-" ID ".scope", ID, UID },
		{ "/kubepods.slice/kubepods-pod" UID_ ".slice/crio-conmon-" ID ".scope", "crio-conmon-" ID ".scope", "",
		  UID },
		{ "/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod" UID_ ".slice/cri-containerd-" ID
		  ".scope",
		  "cri-containerd-" ID ".scope", ID, UID },
		{ "/system.slice/containerd.service/kubepods-burstable-pod" UID_ ".slice:cri-containerd:" ID, "", ID,
		  UID },
		{ "/system.slice/docker-" NODE_ID ".scope/kubelet.slice/kubelet-kubepods-pod" UID_ ".slice", "", "",
		  UID },
		{ "/../../kubepods-pod" UID_ ".slice/docker-" ID ".scope", "docker-" ID ".scope", ID, UID },
	};
	for (size_t i = 0; i < LENGTH(cases); i++) {
		struct cgroup_path parsed = cgroup_path_parse(cases[i].path);
		assert_string_equal(parsed.unit, cases[i].unit);
		assert_string_equal(parsed.container_id, cases[i].container_id);
		assert_string_equal(parsed.pod_uid, cases[i].pod_uid);
	}
}

static struct cgroups *open_cgroups(void)
{
	struct cgroups *cgroups = NULL;
	assert_int_equal(cgroups_new(&(struct cgroup_places){ .logs = "log", .state = "lib" }, &cgroups, NULL), 0);
	return cgroups;
}

static void assert_names(struct cgroups *cgroups, uint64_t id, const char *expected)
{
	struct cgroup_labels labels = cgroups_find(cgroups, id);
	char names[256];
	snprintf(names, sizeof(names), "%s/%s/%s", labels.namespace ?: "", labels.pod ?: "", labels.container ?: "");
	assert_string_equal(names, expected);
}

static bool matches(struct cgroups *cgroups, uint64_t id, enum cgroup_selector_type type, const char *value)
{
	return cgroups_matches(cgroups, &(struct cgroup_selector){ type, value }, id);
}

TEST(names_are_taken_when_they_appear_and_outlive_their_files)
{
	CLEANUP(cgroups_free) struct cgroups *cgroups = open_cgroups();
	assert_int_equal(cgroups_note_created(cgroups, FIRST_ID, POD_PATH), 0);
	assert_names(cgroups, FIRST_ID, "/" UID "/");

	scratch_write("log/pods/shop_web-0_" UID "/app/0.log", "");
	assert_int_equal(cgroups_note_created(cgroups, FIRST_ID + 1, POD_PATH "/" ID), 0);
	assert_names(cgroups, FIRST_ID, "shop/web-0/");
	assert_names(cgroups, FIRST_ID + 1, "shop/web-0/0123456789ab");

	scratch_write("log/containers/web-0_shop_my-app-" ID ".log", "");
	assert_int_equal(cgroups_note_created(cgroups, FIRST_ID + 2, POD_PATH "/" NODE_ID), 0);
	assert_int_equal(scratch_remove("log"), 0);
	assert_int_equal(cgroups_note_created(cgroups, FIRST_ID + 3, "/docker/" NODE_ID), 0);
	assert_names(cgroups, FIRST_ID + 1, "shop/web-0/my-app");
	assert_names(cgroups, FIRST_ID + 2, "shop/web-0/fedcba987654");

	assert_true(matches(cgroups, FIRST_ID + 1, CGROUP_SELECT_POD, "shop/web-0"));
	assert_false(matches(cgroups, FIRST_ID + 1, CGROUP_SELECT_POD, "shopping/web-0"));
	assert_false(matches(cgroups, FIRST_ID + 1, CGROUP_SELECT_POD, "web-0"));
	assert_true(matches(cgroups, FIRST_ID + 1, CGROUP_SELECT_CONTAINER, "my-app"));
	assert_true(matches(cgroups, FIRST_ID + 1, CGROUP_SELECT_CONTAINER, "containerd://" ID));
	assert_true(matches(cgroups, FIRST_ID + 1, CGROUP_SELECT_CONTAINER, "0123456789AB"));
	assert_false(matches(cgroups, FIRST_ID + 1, CGROUP_SELECT_CONTAINER, "012"));
	assert_false(matches(cgroups, FIRST_ID + 2, CGROUP_SELECT_CONTAINER, "0123"));
}

TEST(docker_and_podman_give_their_names)
{
	scratch_write("lib/docker/containers/" ID "/config.v2.json", "{\"Name\":\"/db\"}");
	scratch_write("lib/containers/storage/overlay-containers/volatile-containers.json",
		      "[7,{\"id\":\"" NODE_ID "\",\"names\":[\"cache\"]}]");
	assert_int_equal(mkfifo("lib/containers/storage/overlay-containers/containers.json", 0600), 0);

	CLEANUP(cgroups_free) struct cgroups *cgroups = open_cgroups();
	assert_int_equal(cgroups_note_created(cgroups, FIRST_ID, "/docker/" ID), 0);
	assert_int_equal(cgroups_note_created(cgroups, FIRST_ID + 1, "/machine.slice/libpod-" NODE_ID ".scope"), 0);
	assert_names(cgroups, FIRST_ID, "//db");
	assert_names(cgroups, FIRST_ID + 1, "//cache");
}

TEST(a_unit_is_named_as_systemctl_takes_it)
{
	const char *path = "/system.slice/system-web.slice/web@1.service/workers";
	assert_true(cgroup_path_in_unit(path, "web@1") && cgroup_path_in_unit(path, "web@1.service"));
	assert_true(cgroup_path_in_unit(path, "web@*") && cgroup_path_in_unit(path, "system-web.slice"));
	assert_false(cgroup_path_in_unit(path, "web") || cgroup_path_in_unit(path, "workers"));
}

TEST(a_storm_of_cgroups_evicts_the_idle_and_keeps_the_busy)
{
	CLEANUP(cgroups_free) struct cgroups *cgroups = open_cgroups();
	const uint64_t count = 100000;
	for (uint64_t i = 0; i < count; i++) {
		assert_int_equal(cgroups_note_created(cgroups, FIRST_ID + i, "/system.slice/job.service"), 0);
		assert_non_null(cgroups_find(cgroups, FIRST_ID).unit);
	}
	assert_null(cgroups_find(cgroups, FIRST_ID + 1).unit);
	assert_non_null(cgroups_find(cgroups, FIRST_ID + count - 5000).unit);
}

TEST(a_sample_that_comes_before_the_news_of_its_cgroup_spoils_nothing)
{
	CLEANUP(cgroups_free) struct cgroups *cgroups = open_cgroups();
	assert_null(cgroups_find(cgroups, FIRST_ID).path);
	assert_int_equal(cgroups_note_created(cgroups, FIRST_ID, "/a.service"), 0);
	assert_string_equal(cgroups_find(cgroups, FIRST_ID).unit, "a.service");
}

static int label_a_container(UNUSED void *context)
{
	CLEANUP(cgroups_free) struct cgroups *cgroups = NULL;
	int err = cgroups_new(&(struct cgroup_places){ .logs = "log", .state = "lib" }, &cgroups, NULL)
			  ?: cgroups_note_created(cgroups, FIRST_ID, "/kubepods/" ID);
	if (!err && strcmp(cgroups_find(cgroups, FIRST_ID).container, "0123456789ab") != 0)
		assert_names(cgroups, FIRST_ID, "shop/web-0/app");
	return err;
}

TEST(without_memory_a_label_is_right_or_is_the_id)
{
	scratch_write("log/containers/web-0_shop_app-" ID ".log", "");
	fail_each_allocation(label_a_container, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_of_every_runtime_are_understood),
		SCRATCH_TEST(names_are_taken_when_they_appear_and_outlive_their_files),
		SCRATCH_TEST(docker_and_podman_give_their_names),
		cmocka_unit_test(a_unit_is_named_as_systemctl_takes_it),
		SCRATCH_TEST(a_storm_of_cgroups_evicts_the_idle_and_keeps_the_busy),
		SCRATCH_TEST(a_sample_that_comes_before_the_news_of_its_cgroup_spoils_nothing),
		SCRATCH_TEST(without_memory_a_label_is_right_or_is_the_id),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
