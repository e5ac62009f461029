# Packs the static programs, so one package suits every distribution that uses RPM. `make rpm` defines the version, and
# as `release_tree` the unpacked release archive.

# The programs are already stripped as far as they should be: their symbols name them in their own profiles.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
%global _binary_payload w9.gzdio
%global units ebprofd.service ebprof-serve.service ebprof-push.service

Name: ebprofd
Version: %{release_version}
Release: 1
Summary: Continuous on-CPU and off-CPU profiler based on eBPF
License: MIT AND LGPL-2.1-or-later AND LGPL-3.0-or-later AND BSD-2-Clause AND BSD-3-Clause AND curl AND Zlib
AutoReqProv: no
Requires(post): systemd
Recommends: ca-certificates

%description
The ebprofd daemon samples a host, a cgroup or a process, unwinds and names the
stacks without needing frame pointers, and writes rotating folded and pprof
files. The unprivileged ebprof command reads them: it draws flame graphs,
compares profiles, serves them over HTTP and pushes them to Pyroscope.

%install
%{release_tree}/install --root %{buildroot} --prefix /usr
mkdir -p %{buildroot}/usr/share/doc/ebprofd %{buildroot}/usr/share/licenses/ebprofd
cp -r %{release_tree}/README.md %{release_tree}/docs %{buildroot}/usr/share/doc/ebprofd
cp %{release_tree}/LICENSE %{release_tree}/licenses/* %{buildroot}/usr/share/licenses/ebprofd

%post
systemd-sysusers /usr/lib/sysusers.d/ebprofd.conf
if [ "$1" = 1 ]; then
	systemctl --quiet --no-reload preset ebprofd.service || :
fi

%preun
if [ "$1" = 0 ]; then
	systemctl --quiet --no-reload disable %{units} || :
	[ ! -d /run/systemd/system ] || systemctl stop %{units} || :
fi

%posttrans
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload && systemctl try-restart %{units} || :
fi

%postun
[ ! -d /run/systemd/system ] || systemctl daemon-reload || :

%files
%dir /etc/ebprofd
%config(noreplace) /etc/ebprofd/*
/usr/bin/*
/usr/lib/systemd/system/*
/usr/lib/sysusers.d/*
/usr/share/bash-completion/completions/*
/usr/share/fish/vendor_completions.d/*
/usr/share/zsh/site-functions/*
%doc /usr/share/man/man*/*
%doc /usr/share/doc/ebprofd
%license /usr/share/licenses/ebprofd
