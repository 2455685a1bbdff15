Name: job-affinity
Version: @VERSION@
Release: 1
Summary: @SUMMARY@
License: Unspecified

# `make rpm` has staged the files, and Flux reads the Python hook from its source.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none

%description
A Flux job-shell plugin, a Slurm SPANK plugin, a C library and affinity-check.
Installing it changes no job; see /usr/share/doc/job-affinity/install.md.

%install
cp -a %{staged}/. %{buildroot}

%files
/usr/bin/*
/usr/include/*
/usr/lib64/libjob_affinity.so
/usr/lib64/job-affinity
/usr/lib64/pkgconfig/*
/usr/share/job-affinity
/usr/share/bash-completion/completions/*
/usr/share/fish/vendor_completions.d/*
/usr/share/zsh/site-functions/*
%doc /usr/share/doc/job-affinity
%doc /usr/share/man/man1/*
