# A PGXS extension: `make && make install`, `make installcheck`, PG_CONFIG=/path/to/pg_config.
# The other targets are described in docs/contributing.md.

EXTENSION = jmsq
MODULE_big = jmsq
PGFILEDESC = "jmsq - JMS queues as SQL functions"
OBJS = $(patsubst %.c,%.o,src/jmsq.c $(sort $(wildcard src/*/*.c)))
PG_CPPFLAGS = -Isrc

# A second library, by which a new connection starts the worker: see sql/functions/autostart.sql.
LOGIN = src/jmsq_login
EXTRA_CLEAN = $(LOGIN).o $(LOGIN)$(DLSUFFIX)

# Released scripts are in sql/. Those of this version are joined from its folders.
JMSQ_VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" jmsq.control)
EARLIER_VERSION = 1.1
INSTALL_SQL = jmsq--$(JMSQ_VERSION).sql
UPDATE_SQL = jmsq--$(EARLIER_VERSION)--$(JMSQ_VERSION).sql
DATA = $(sort $(wildcard sql/jmsq--*.sql))
DATA_built = $(INSTALL_SQL) $(UPDATE_SQL) jmsq--1.0--$(JMSQ_VERSION).sql

# From 16 on PGXS hides a module's symbols by itself; on 15 they could clash with the server's.
# The server binds every symbol at load, so a call into it needs no stub.
PG_CFLAGS = $(if $(filter 15,$(MAJORVERSION)),$(HIDE_SYMBOLS)) -fno-plt
HIDE_SYMBOLS = -fvisibility=hidden '-DPGDLLEXPORT=__attribute__((visibility("default")))'

REGRESS = $(sort $(basename $(notdir $(wildcard test/sql/*.sql))))
REGRESS_OPTS = --inputdir=test --encoding=UTF8 --no-locale
ISOLATION = $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = --inputdir=test --outputdir=. --encoding=UTF8 --no-locale

PG_CONFIG ?= pg_config
PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))

# Debian's Python packages serve Debian's interpreter, which is not always the first on PATH.
# Looked up late, since `setup` may install it, and not named PYTHON, which PGXS sets.
TEST_PYTHON ?= $$(command -v /usr/bin/python3 || echo python3)
HARNESS = PG_CONFIG='$(PG_CONFIG)' PYTHONPATH=test exec $(TEST_PYTHON) -m harness

# PGXS has a `check` that only says it is not supported, so a make that needs ours does without it.
ifneq (,$(filter check,$(MAKECMDGOALS)))
.PHONY: all install installcheck clean
all install installcheck clean:
	@$(MAKE) --no-print-directory $@
check:
	@$(HARNESS) check $(T)

# `make setup demo` has to start on a machine that has no PGXS yet.
else ifdef PGXS
include $(PGXS)
# PGXS tracks headers only if the server was configured with --enable-depend.
$(OBJS) $(OBJS:.o=.bc) $(LOGIN).o: $(wildcard src/*.h src/*/*.h)

.PHONY: install-login uninstall-login
all: $(LOGIN)$(DLSUFFIX)
install: install-login
uninstall: uninstall-login
install-login: all installdirs
	$(INSTALL_SHLIB) $(LOGIN)$(DLSUFFIX) '$(DESTDIR)$(pkglibdir)/'
# From 18 on, text search would find this copy too.  17 has it for a database from pg_upgrade.
ifneq (,$(filter 15 16 17,$(MAJORVERSION)))
	$(MKDIR_P) '$(DESTDIR)$(pkglibdir)/jmsq.d'
	$(INSTALL_SHLIB) $(LOGIN)$(DLSUFFIX) '$(DESTDIR)$(pkglibdir)/jmsq.d/dict_snowball$(DLSUFFIX)'
endif
uninstall-login:
	rm -rf '$(DESTDIR)$(pkglibdir)/jmsq_login$(DLSUFFIX)' '$(DESTDIR)$(pkglibdir)/jmsq.d'
else
.PHONY: all install installcheck clean
all install installcheck clean:
	@echo "PGXS was not found through '$(PG_CONFIG)'. Run 'make setup', or set PG_CONFIG." >&2
	@exit 1
endif

# A folder is a prerequisite too, so that a deleted file is noticed.
parts = $(foreach folder,$(1),sql/$(folder) $(sort $(wildcard sql/$(folder)/*.sql)))
join_parts = { printf '%s\n' '\echo Use "$(1)" to load this file. \quit'; \
	awk 'FNR == 1 { print "" } 1' $(filter %.sql,$^); } >$@

$(INSTALL_SQL): $(call parts,before tables functions after)
	$(call join_parts,CREATE EXTENSION jmsq)

$(UPDATE_SQL): $(call parts,before update functions after)
	$(call join_parts,ALTER EXTENSION jmsq UPDATE)

# The way through 1.1 would start with that release's locking, which a busy server keeps out.
jmsq--1.0--$(JMSQ_VERSION).sql: sql/before/05-library.sql sql/jmsq--1.0--1.1.sql $(UPDATE_SQL)
	$(call join_parts,ALTER EXTENSION jmsq UPDATE)

TASKS = demo psql console check test test-regress test-isolation test-integration test-assert test-matrix \
	test-jee slow-list bench soak fuzz deb lint
.PHONY: setup $(TASKS)
$(TASKS): | $(filter setup,$(MAKECMDGOALS))

setup:
	@PG_CONFIG='$(PG_CONFIG)' test/setup $(filter $(TASKS),$(MAKECMDGOALS))

demo:
	@$(HARNESS) exec psql --no-psqlrc --quiet --file test/demo.sql

console:
	@test -x .build/venv-console/bin/jmsq || { echo "Run 'make setup console' first." >&2; exit 1; }
	@$(HARNESS) exec --create-extension .build/venv-console/bin/python test/console/show.py $(ARGS)

psql:
	@$(HARNESS) exec --create-extension psql

test:
	@$(HARNESS) test $(T)

test-regress test-isolation test-integration:
	@$(HARNESS) $(@:test-%=%) $(T)

test-assert:
	@.ci/assert-postgres $(MAJORVERSION) .build/assert-$(MAJORVERSION) \
		$(MAKE) --no-print-directory test

test-matrix:
	@.ci/run all15 all16 all17 all18

test-jee:
	@$(HARNESS) integration test/integration/java/application_servers.py $(T)

slow-list:
	@$(HARNESS) slow-list

bench:
	@$(HARNESS) exec --durable test/bench/run $(ARGS)

soak:
	@JMSQ_SOAK=1 $(HARNESS) integration $$(grep -lw SOAK test/integration/*/test_*.py) $(T)

fuzz:
	@PG_CONFIG='$(PG_CONFIG)' test/fuzz/run 300

deb:
	@debian/build-package .build

lint:
	@PG_CONFIG='$(PG_CONFIG)' .ci/lint
