#include "analysis/activity/goroutines.h"

#include <string.h>

#include "analysis/activity/call_tree.h"
#include "analysis/activity/names.h"
#include "base/clock.h"

/* Where waits last longer than this on average, nothing is under way. */
#define ASLEEP_US (10 * NS_PER_SECOND / NS_PER_US)

#define HANDLERS "net/http.serverHandler.ServeHTTP|net/http.*runHandler|*grpc.(*Server).processUnaryRPC|testing.tRunner"
/* What the compiler puts between a `go` statement and its function. */
#define WRAPPERS "*.gowrap*|*-fm"
#define CLOSURES "*.func*"
#define GO_LOOP_WORDS "run|serve|start|listen|watch|consume|consumer|dispatch|until"

/* The first row that matches Go's reason, or a frame beyond the application's innermost, decides. */
static const struct known_wait {
	const char *names;
	enum wait_reason reason;
	/* EVIDENCE_NONE if it could be a wait for work. */
	enum evidence evidence;
	const char *object;
} known_waits[] = {
	{ "[runnable]|[preempted]", REASON_CPU, EVIDENCE_REASON, NULL },
	{ "[GC *|[garbage collection*|[wait for GC cycle]|runtime.gcStart|runtime.gcMarkDone|runtime.GC", REASON_GC,
	  EVIDENCE_REASON, NULL },
	{ "[sync.Mutex.*|[sync.RWMutex.*|*Mutex).lockSlow|sync.(*RWMutex).Lock|sync.(*RWMutex).RLock|*fdMutex).rwlock",
	  REASON_LOCK, EVIDENCE_REASON, NULL },
	{ "database/sql.(*DB).conn", REASON_LOCK, EVIDENCE_REASON, "of a database/sql pool" },
	{ "net/http.(*persistConn).roundTrip|net/http.(*Transport).getConn|net/http.(*http2ClientConn).*oundTrip|"
	  "golang.org/x/net/http2.(*ClientConn).*oundTrip|google.golang.org/grpc.invoke|"
	  "net.(*netFD).connect|net.(*netFD).Write|net.(*Resolver).lookupIPAddr",
	  REASON_NETWORK, EVIDENCE_OUTGOING, NULL },
	{ "net.(*netFD).accept", REASON_NETWORK, EVIDENCE_INCOMING, NULL },
	{ "os.(*File).Write", REASON_PIPE, EVIDENCE_OUTGOING, NULL },
	{ "os.(*File).Read", REASON_PIPE, EVIDENCE_NONE, NULL },
	{ "[IO wait]", REASON_NETWORK, EVIDENCE_NONE, NULL },
	{ "[sleep]", REASON_TIMER, EVIDENCE_NONE, NULL },
	{ "*(nil chan)]|[select (no cases)]", REASON_EVENT, EVIDENCE_OUTSIDE_LOOP, NULL },
	{ "[chan send*", REASON_EVENT, EVIDENCE_OUTGOING, "chan send" },
	{ "[chan receive*", REASON_EVENT, EVIDENCE_NONE, "chan receive" },
	{ "[select*", REASON_EVENT, EVIDENCE_NONE, "select" },
	{ "sync.(*WaitGroup).Wait", REASON_EVENT, EVIDENCE_NONE, "sync.WaitGroup" },
	{ "[sync.Cond.Wait]", REASON_EVENT, EVIDENCE_NONE, "sync.Cond" },
	{ "*", REASON_OTHER, EVIDENCE_NONE, NULL },
};

struct outline {
	const struct known_wait *known;
	/* The application's frames: how many there are, and the names of the outermost and the innermost. */
	size_t depth;
	const char *start;
	const char *site;
	bool is_in_handler;
};

static const char *name_at(const struct goroutine_judge *judge, struct stack stack, size_t index)
{
	return profile_frame(judge->profile, stack.frames[index]).name;
}

static const struct known_wait *find_known(const struct goroutine_judge *judge, struct stack stack, size_t first)
{
	for (const struct known_wait *known = known_waits; known < known_waits + LENGTH(known_waits) - 1; known++)
		for (size_t i = first; i < stack.depth; i++)
			if (name_matches(name_at(judge, stack, i), known->names))
				return known;
	return &known_waits[LENGTH(known_waits) - 1];
}

static struct outline outline_of(const struct goroutine_judge *judge, struct stack stack)
{
	struct outline outline = { 0 };
	size_t past_site = 0;

	for (size_t i = 0; i < stack.depth; i++) {
		const char *name = name_at(judge, stack, i);
		outline.is_in_handler |= name_matches(name, HANDLERS);
		if (sites_origin(judge->sites, stack.frames[i]) != CODE_APPLICATION || name_matches(name, WRAPPERS))
			continue;

		/* A closure is a part of its caller more often than a call to something else. */
		outline.depth += !outline.depth || !name_matches(name, CLOSURES);
		if (outline.depth == 1)
			outline.start = name;
		outline.site = name;
		past_site = i + 1;
	}
	outline.known = find_known(judge, stack, past_site);
	return outline;
}

int goroutine_judge_init(struct goroutine_judge *judge, struct profile *profile, struct sites *sites)
{
	const struct sample *samples = profile_samples(profile);

	*judge = (struct goroutine_judge){ profile, sites, TABLE_OF(uint64_t, size_t) };
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		if (i && samples[i].stack == samples[i - 1].stack)
			continue;

		struct outline outline = outline_of(judge, profile_stack(profile, samples[i].stack));
		if (!outline.depth || outline.known->evidence || outline.known->reason == REASON_TIMER)
			continue;

		size_t *least = table_insert(&judge->least_depths, &(uint64_t){ hash_text(outline.start) }, NULL);
		if (!least)
			return -ENOMEM;
		*least = MIN(*least ?: SIZE_MAX, outline.depth);
	}
	return 0;
}

void goroutine_judge_release_cleanup(struct goroutine_judge *judge)
{
	table_release(&judge->least_depths);
}

static enum evidence judge_doubtful(const struct goroutine_judge *judge, const struct goroutine_wait *wait,
				    const struct outline *outline)
{
	bool is_sleep = outline->known->reason == REASON_TIMER;
	const size_t *least = table_find(&judge->least_depths, &(uint64_t){ hash_text(outline->start) });

	if (wait->socket == SOCKET_ACCEPTED || wait->socket == SOCKET_LISTENING)
		return EVIDENCE_INCOMING;
	if (!outline->depth)
		return EVIDENCE_NO_APPLICATION;
	/* A connection's own reader waits in its first function, whether or not anything has been asked. */
	if (wait->socket == SOCKET_DIALLED && outline->depth > 1 && (wait->new_waits || outline->is_in_handler))
		return EVIDENCE_OUTGOING;
	if (wait->weight_us / ASLEEP_US >= wait->new_waits)
		return EVIDENCE_ASLEEP;
	if (outline->is_in_handler)
		return EVIDENCE_INSIDE_WORK;
	if (name_tells_of_stall(outline->site, is_sleep))
		return EVIDENCE_NAME;
	if (least && (outline->depth > *least || is_sleep))
		return EVIDENCE_SECOND_WAIT;
	if (outline->depth == 1 || name_tells_of_loop(outline->site) || name_has_word(outline->site, GO_LOOP_WORDS))
		return EVIDENCE_LOOP;
	return EVIDENCE_DOUBT;
}

struct goroutine_verdict goroutine_judge_wait(struct goroutine_judge *judge, const struct goroutine_wait *wait)
{
	struct outline outline = outline_of(judge, wait->stack);
	const struct known_wait *known = outline.known;

	return (struct goroutine_verdict){ known->reason, known->evidence ?: judge_doubtful(judge, wait, &outline),
					   known->object };
}
