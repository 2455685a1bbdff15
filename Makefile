# make [all | install | uninstall | deb | rpm] [PREFIX=...] [LIBDIR=...] [DESTDIR=...]
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
DATADIR = $(PREFIX)/share/job-affinity
# Where the library and the program are taken from, and where the packages go.
BUILT ?= $(or $(CARGO_TARGET_DIR),target)/release

field = $(shell sed -n 's/^$(1) = "\(.*\)"/\1/p' Cargo.toml)
VERSION := $(call field,version)
FILL = sed -e 's|@PREFIX@|$(PREFIX)|g; s|@LIBDIR@|$(LIBDIR)|g; s|@DATADIR@|$(DATADIR)|g' \
	-e 's|@VERSION@|$(VERSION)|g; s|@SUMMARY@|$(call field,description)|g'
SOURCES := Cargo.toml Cargo.lock build.rs $(shell find src flux topologies -type f)
MANUAL = $(BUILT)/manual
STAGED = $(abspath $(BUILT))/staged-$@
to = "$(DESTDIR)$(PREFIX)/$(1)"
# A job may be reading the file that is replaced, so it must find the old one or the new, whole.
put = install -Dm$(1) $(2) "$(DESTDIR)$(3).new" && mv -fT "$(DESTDIR)$(3).new" "$(DESTDIR)$(3)"

.PHONY: all install uninstall deb rpm
all: $(MANUAL)

# A target of its own, so that `sudo make install` needs no Rust.
$(BUILT)/affinity-check: $(SOURCES)
	cargo build --release --locked
	touch $@

$(MANUAL): $(BUILT)/affinity-check
	rm -rf $@ && mkdir $@
	$< write-manual $@

install: all
	$(call put,755,$(BUILT)/libjob_affinity.so,$(LIBDIR)/libjob_affinity.so)
	$(call put,755,$(BUILT)/affinity-check,$(PREFIX)/bin/affinity-check)
	install -d "$(DESTDIR)$(LIBDIR)/job-affinity"
	cd "$(DESTDIR)$(LIBDIR)/job-affinity" && ln -sf ../libjob_affinity.so new && mv -fT new libjob_affinity.so
	$(call put,644,flux/rc1.d/job-affinity.py,$(DATADIR)/rc1.d/job-affinity.py)
	sed 's|^local library = .*|local library = "$(LIBDIR)/libjob_affinity.so"|' flux/job.lua | \
		$(call put,644,/dev/stdin,$(DATADIR)/job.lua)
	sed 's|"\.\./.*"|"$(LIBDIR)/libjob_affinity.so"|' flux/job-affinity.json | \
		$(call put,644,/dev/stdin,$(DATADIR)/job-affinity.json)
	$(FILL) packaging/instance.lua | $(call put,644,/dev/stdin,$(DATADIR)/instance.lua)
	$(FILL) packaging/plugstack.conf | $(call put,644,/dev/stdin,$(DATADIR)/plugstack.conf)
	install -Dm644 include/job_affinity.h $(call to,include/job_affinity.h)
	$(FILL) packaging/job-affinity.pc | install -Dm644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/job-affinity.pc"
	install -Dm644 -t $(call to,share/doc/job-affinity) docs/* CHANGELOG.md examples/bind.c
	install -Dm644 -t $(call to,share/man/man1) $(MANUAL)/*.1
	install -Dm644 $(MANUAL)/affinity-check.bash $(call to,share/bash-completion/completions/affinity-check)
	install -Dm644 -t $(call to,share/fish/vendor_completions.d) $(MANUAL)/affinity-check.fish
	install -Dm644 -t $(call to,share/zsh/site-functions) $(MANUAL)/_affinity-check

# Every job of a site that links to instance.lua would fail without it, and it does nothing alone.
uninstall:
	cd "$(DESTDIR)$(DATADIR)" 2>/dev/null && rm -rf rc1.d job.lua job-affinity.json plugstack.conf || true
	rm -rf "$(DESTDIR)$(LIBDIR)/job-affinity" $(call to,share/doc/job-affinity)
	rm -f $(call to,bin/affinity-check) $(call to,include/job_affinity.h) \
		"$(DESTDIR)$(LIBDIR)/libjob_affinity.so" "$(DESTDIR)$(LIBDIR)/pkgconfig/job-affinity.pc" \
		$(call to,share/man/man1/)affinity-check*.1 $(call to,share/bash-completion/completions/affinity-check) \
		$(call to,share/fish/vendor_completions.d/affinity-check.fish) $(call to,share/zsh/site-functions/_affinity-check)

deb: all
	rm -rf $(STAGED)
	$(MAKE) install PREFIX=/usr LIBDIR=/usr/lib DESTDIR=$(STAGED)/root
	install -d $(STAGED)/debian $(STAGED)/root/DEBIAN
	touch $(STAGED)/debian/control
	needs=$$(cd $(STAGED) && dpkg-shlibdeps -O root/usr/bin/* root/usr/lib/*.so) && \
		$(FILL) -e "s/\$${Arch}/$$(dpkg --print-architecture)/; s/\$${shlibs:Depends}/$${needs#*=}/" \
		packaging/control >$(STAGED)/root/DEBIAN/control
	dpkg-deb --root-owner-group --build $(STAGED)/root $(BUILT)

rpm: all
	rm -rf $(STAGED)
	$(MAKE) install PREFIX=/usr LIBDIR=/usr/lib64 DESTDIR=$(STAGED)/root
	$(FILL) packaging/job-affinity.spec >$(STAGED)/job-affinity.spec
	rpmbuild --quiet -bb $(STAGED)/job-affinity.spec --define '_topdir $(STAGED)' --define 'staged $(STAGED)/root' \
		--define '_rpmdir $(abspath $(BUILT))' --define '_rpmfilename %%{NAME}-%%{VERSION}.%%{ARCH}.rpm'
