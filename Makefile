# make [all | install | uninstall | deb | rpm | dist | srpm] [PREFIX=...] [LIBDIR=...] [DESTDIR=...]
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
DATADIR = $(PREFIX)/share/job-affinity
# Where the library and the program are taken from, and where the packages go.
BUILT ?= $(or $(CARGO_TARGET_DIR),target)/release

field = $(shell sed -n 's/^$(1) = "\(.*\)"/\1/p' Cargo.toml)
VERSION := $(call field,version)
SONAME := $(shell sed -n 's/^const SONAME.*"\(.*\)";/\1/p' build.rs)
ARCHIVE = job-affinity-$(VERSION)
FILL = sed -e 's|@PREFIX@|$(PREFIX)|g; s|@LIBDIR@|$(LIBDIR)|g; s|@DATADIR@|$(DATADIR)|g' \
	-e 's|@VERSION@|$(VERSION)|g; s|@RUST@|$(call field,rust-version)|g; s|@SUMMARY@|$(call field,description)|g'
SOURCES := Cargo.toml Cargo.lock build.rs packaging/rarely-run.ld $(shell find src flux topologies -type f)
MANUAL = $(BUILT)/manual
STAGED = $(abspath $(BUILT))/staged-$@
to = "$(DESTDIR)$(PREFIX)/$(1)"
# A job may be reading the file that is replaced, so it must find the old one or the new, whole.
put = install -Dm$(1) $(2) "$(DESTDIR)$(3).new" && mv -fT "$(DESTDIR)$(3).new" "$(DESTDIR)$(3)"
link = ln -sfn $(1) "$(DESTDIR)$(2).new" && mv -fT "$(DESTDIR)$(2).new" "$(DESTDIR)$(2)"
RPMBUILD = $(FILL) packaging/job-affinity.spec >$(STAGED)/job-affinity.spec && \
	rpmbuild --quiet --nodeps $(STAGED)/job-affinity.spec --define '_topdir $(STAGED)'

.PHONY: all install uninstall deb rpm dist srpm
all: $(MANUAL) $(BUILT)/$(SONAME)

# A target of its own, so that `sudo make install` needs no Rust.
$(BUILT)/affinity-check: $(SOURCES)
	cargo build --release --locked
	touch $@

# The name that a program linked against this folder asks for.
$(BUILT)/$(SONAME): | $(BUILT)/affinity-check
	ln -sfn libjob_affinity.so $@

$(MANUAL): $(BUILT)/affinity-check
	rm -rf $@ && mkdir $@
	$< write-manual $@

install: all
	$(call put,755,$(BUILT)/libjob_affinity.so,$(LIBDIR)/$(SONAME))
	$(call link,$(SONAME),$(LIBDIR)/libjob_affinity.so)
	$(call put,755,$(BUILT)/affinity-check,$(PREFIX)/bin/affinity-check)
	install -d "$(DESTDIR)$(LIBDIR)/job-affinity"
	$(call link,../$(SONAME),$(LIBDIR)/job-affinity/libjob_affinity.so)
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
		"$(DESTDIR)$(LIBDIR)/libjob_affinity.so" "$(DESTDIR)$(LIBDIR)/$(SONAME)" \
		"$(DESTDIR)$(LIBDIR)/pkgconfig/job-affinity.pc" \
		$(call to,share/man/man1/)affinity-check*.1 $(call to,share/bash-completion/completions/affinity-check) \
		$(call to,share/fish/vendor_completions.d/affinity-check.fish) $(call to,share/zsh/site-functions/_affinity-check)

deb: all
	rm -rf $(STAGED)
	$(MAKE) install PREFIX=/usr LIBDIR=/usr/lib DESTDIR=$(STAGED)/root
	install -d $(STAGED)/debian $(STAGED)/root/DEBIAN
	touch $(STAGED)/debian/control
	needs=$$(cd $(STAGED) && dpkg-shlibdeps -O root/usr/bin/* root/usr/lib/$(SONAME)) && \
		$(FILL) -e "s/\$${Arch}/$$(dpkg --print-architecture)/; s/\$${shlibs:Depends}/$${needs#*=}/" \
		packaging/control >$(STAGED)/root/DEBIAN/control
	echo '$(subst .so., ,$(SONAME)) job-affinity (>= $(VERSION))' >$(STAGED)/root/DEBIAN/shlibs
	echo 'activate-noawait ldconfig' >$(STAGED)/root/DEBIAN/triggers
	dpkg-deb --root-owner-group --build $(STAGED)/root $(BUILT)

rpm: all
	rm -rf $(STAGED) && mkdir $(STAGED)
	$(RPMBUILD) -bb --define 'checkout $(CURDIR)' --define '_rpmdir $(abspath $(BUILT))' \
		--define '_rpmfilename %%{NAME}-%%{VERSION}.%%{ARCH}.rpm'

# The last commit and its crates. The same commit gives the same bytes.
dist:
	rm -rf $(STAGED) && mkdir -p $(STAGED)/$(ARCHIVE)/.cargo
	git archive --output=$(STAGED)/commit.tar HEAD
	tar -xf $(STAGED)/commit.tar -C $(STAGED)/$(ARCHIVE)
	cd $(STAGED)/$(ARCHIVE) && cargo vendor --locked >../config.toml && mv ../config.toml .cargo
	tar -c -I 'gzip -n' -f $(BUILT)/$(ARCHIVE).tar.gz -C $(STAGED) --sort=name --mode=go=rX \
		--owner=0 --group=0 --numeric-owner --mtime=@$$(git log -1 --format=%ct) $(ARCHIVE)
	rm -rf $(STAGED)

srpm: dist
	rm -rf $(STAGED) && mkdir $(STAGED)
	$(RPMBUILD) -bs --define '_sourcedir $(abspath $(BUILT))' --define '_srcrpmdir $(abspath $(BUILT))'
