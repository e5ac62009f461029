/* A static program cannot load the host's name service modules, which are built for another C library. The two that
 * glibc has inside it, for /etc/hosts and DNS, are used whatever nsswitch.conf says. Linked with --wrap=getaddrinfo. */
#include <netdb.h>
#include <nss.h>
#include <pthread.h>

__typeof__(getaddrinfo) __real_getaddrinfo, __wrap_getaddrinfo;

static void choose_modules(void)
{
	__nss_configure_lookup("hosts", "files dns");
	__nss_configure_lookup("services", "files");
}

int __wrap_getaddrinfo(const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **ret)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, choose_modules);
	return __real_getaddrinfo(name, service, hints, ret);
}
