/*
 * version.h
 *	  The release, which must agree with jmsq.control.
 */
#ifndef JMSQ_BASE_VERSION_H
#define JMSQ_BASE_VERSION_H

#define JMSQ_VERSION "1.2"

#endif
