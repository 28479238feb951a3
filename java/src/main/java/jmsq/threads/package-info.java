/** Internal: the provider's threads, and its timed work. */
package jmsq.threads;
