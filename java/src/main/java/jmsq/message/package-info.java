/** Internal: messages and destinations, and how they are written for jmsq and read back. */
package jmsq.message;
