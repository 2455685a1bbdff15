# With `--with slurm`, the library is also a plugin for the Slurm whose headers are installed.
%bcond_with slurm

# Cargo has left no debugging information, and Flux reads the hook from its source.
%global debug_package %{nil}
%global __brp_python_bytecompile %{nil}
# `make rpm` defines checkout, to pack what it has built there.
%global in_tree %{?checkout:-C "%{checkout}"}

Name: job-affinity
Version: @VERSION@
Release: 1%{?dist}
Summary: @SUMMARY@
License: Unspecified
Source0: %{name}-%{version}.tar.gz

BuildRequires: cargo >= @RUST@
BuildRequires: gcc
BuildRequires: make
BuildRequires: pkgconfig(hwloc) >= 2.1
BuildRequires: pkgconfig(libudev)
%if %{with slurm}
BuildRequires: slurm-devel
%endif

%description
A Flux job-shell plugin, a Slurm SPANK plugin, a C library and affinity-check.
Installing it changes no job; see %{_datadir}/doc/%{name}/install.md.

%prep
%{!?checkout:%setup -q}

%build
%{!?with_slurm:export SLURM_PREFIX=/nonexistent}
make %{in_tree}

%install
make %{in_tree} install DESTDIR="%{buildroot}" PREFIX=%{_prefix} LIBDIR=%{_libdir}

%post -p /sbin/ldconfig

%postun -p /sbin/ldconfig

%files
%{_bindir}/affinity-check
%{_includedir}/job_affinity.h
%{_libdir}/libjob_affinity.so
%{_libdir}/libjob_affinity.so.*
%{_libdir}/%{name}
%{_libdir}/pkgconfig/%{name}.pc
%{_datadir}/%{name}
%{_datadir}/bash-completion/completions/affinity-check
%{_datadir}/fish/vendor_completions.d/affinity-check.fish
%{_datadir}/zsh/site-functions/_affinity-check
%doc %{_datadir}/doc/%{name}
%{_mandir}/man1/affinity-check*.1*
