/** Jakarta Messaging 3.1 on PostgreSQL. Start with {@link jmsq.JmsqConnectionFactory}. */
package jmsq;
