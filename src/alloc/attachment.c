#include "alloc/attachment.h"

#include <stdatomic.h>

#include "base/clock.h"

/* Attaching waits for RCU, once for each probe before Linux 6.6, so a healthy one can be this slow. */
#define PATIENCE_NS (2 * NS_PER_SECOND)
/* All attaching shares locks in the kernel. With this key, one job that is stuck there keeps the others from joining.
 */
#define UPROBE_LOCKS UINT64_MAX

enum {
	NOT_BEGUN = 1,
	BEGUN,
};

struct attachment {
	struct uprobes *uprobes;
	/* The owner, and a job that it has stopped waiting for. The last to let go detaches. */
	atomic_int users;
	/* NOT_BEGUN, BEGUN, or what uprobes_attach() returned. */
	atomic_int state;
};

int attachment_new(struct programs *programs, uint16_t file, int file_fd, pid_t pid, const struct uprobe_sites *sites,
		   struct attachment **ret)
{
	CLEANUP(free) struct attachment *attachment = malloc(sizeof(*attachment));
	if (!attachment)
		return -ENOMEM;

	*attachment = (struct attachment){ .users = 1, .state = NOT_BEGUN };
	int err = uprobes_new(programs, file, file_fd, pid, sites, &attachment->uprobes);
	if (!err)
		*ret = TAKE(attachment);
	return err;
}

static int let_go(void *data)
{
	struct attachment *attachment = data;

	if (--attachment->users == 0) {
		uprobes_free(attachment->uprobes);
		free(attachment);
	}
	return 0;
}

static void do_nothing(UNUSED void *data)
{
}

void attachment_free(struct attachment *attachment, struct target_io *io)
{
	/* With every worker stuck the probes stay until the daemon ends, which is better than joining them. */
	if (attachment)
		target_io_start(io, &(struct target_job){ .run = let_go, .abandon = do_nothing, .data = attachment });
}

static int attach(void *data)
{
	struct attachment *attachment = data;
	int expected = NOT_BEGUN;

	if (atomic_compare_exchange_strong(&attachment->state, &expected, BEGUN))
		attachment->state = uprobes_attach(attachment->uprobes);
	return 0;
}

static void abandon_attach(void *data)
{
	let_go(data);
}

int attachment_finish(struct attachment *attachment, struct target_io *io)
{
	struct target_job job = {
		.inode = UPROBE_LOCKS,
		.patience_ns = PATIENCE_NS,
		.run = attach,
		.abandon = abandon_attach,
		.data = attachment,
	};

	if (attachment->state == NOT_BEGUN) {
		attachment->users++;
		if (target_io_run(io, &job) == 0)
			attachment->users--;
	}

	int state = attachment->state;
	return state > 0 ? -ETIMEDOUT : state;
}
