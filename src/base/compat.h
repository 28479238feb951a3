/*
 * compat.h
 *	  jmsq is written for the newest server.  This header adapts the older ones.
 */
#ifndef JMSQ_COMPAT_H
#define JMSQ_COMPAT_H

#include "access/genam.h"
#include "access/transam.h"
#include "common/jsonapi.h"
#include "storage/proc.h"
#include "utils/wait_event.h"

/* store/page_log.c and store/leaf.c must be checked against each new version. */
#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "jmsq needs PostgreSQL 15 to 18"
#endif

/* Whoever needs this includes access/nbtree.h first. */
#if PG_VERSION_NUM < 160000
#define _bt_search(index, heap, key, buffer, access) _bt_search(index, key, buffer, access, NULL)
#elif PG_VERSION_NUM < 170000
#define _bt_search(index, heap, key, buffer, access)                                               \
	_bt_search(index, heap, key, buffer, access, NULL)
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#else
#define check_can_set_role(member, role) check_is_member_of_role(member, role)
#define object_aclcheck(class, object, role, mode)                                                 \
	((class) == ProcedureRelationId	 ? pg_proc_aclcheck                                            \
	 : (class) == DatabaseRelationId ? pg_database_aclcheck                                        \
									 : pg_namespace_aclcheck)(object, role, mode)
#endif

#if PG_VERSION_NUM < 170000
#define MyProcNumber (MyProc->pgprocno)
#define TransamVariables ShmemVariableCache
#define WaitEventExtensionNew(name) PG_WAIT_EXTENSION
#define index_insert_cleanup(index, info) ((void) 0)
#define makeJsonLexContextCstringLen(lex, json, length, encoding, need_escapes)                    \
	makeJsonLexContextCstringLen(json, length, encoding, need_escapes)

/* The outer loop runs once, and only declares the variable. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define foreach_ptr(type, item, list)                                                              \
	for (type *item = NULL, **item##__once = &item; item##__once != NULL; item##__once = NULL)     \
		for (ForEachState item##__state = {(list), 0};                                             \
			 item##__state.i < list_length(item##__state.l) &&                                     \
			 (item = list_nth(item##__state.l, item##__state.i), true);                            \
			 item##__state.i++)
// NOLINTEND(bugprone-macro-parentheses)

#endif

#if PG_VERSION_NUM < 170000
#define lock_is_held_by_me(tag, mode) LockHeldByMe(tag, mode)
#else
#define lock_is_held_by_me(tag, mode) LockHeldByMe(tag, mode, false)
#endif

#if PG_VERSION_NUM < 180000
#define LockAcquireExtended(tag, mode, session, dont_wait, report, local, log)                     \
	LockAcquireExtended(tag, mode, session, dont_wait, report, local)
#define index_beginscan(heap, index, snapshot, instrument, nkeys, norderbys)                       \
	index_beginscan(heap, index, snapshot, nkeys, norderbys)
#endif

#endif
