/*
 * lint.h
 *	  Finds the likely mistakes in a parsed selector.  Private to this folder.
 */
#ifndef JMSQ_LINT_H
#define JMSQ_LINT_H

#include "selector/tree.h"

/* Marks the nodes that have one, and fills in selector->mistakes. */
extern void lint_selector(Selector *selector, SelectorString source);

/* These give NULL for a node that is fine. */
extern SelectorSlip *lint_name(const TreeNode *identifier);
extern SelectorSlip *lint_header_test(const TreeNode *predicate);

extern SelectorSlip *lint_make_slip(const char *problem, const char *remedy);

#endif
