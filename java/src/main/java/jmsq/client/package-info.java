/**
 * Internal: connections, sessions, producers and consumers.
 *
 * <p>A JMS connection is several PostgreSQL backends, and an idle one is almost none:
 *
 * <ul>
 *   <li>A session's {@link jmsq.client.UnitOfWork} borrows one from taking a message until that is
 *       settled, and another from a transacted send until the commit.
 *   <li>A connection's {@link jmsq.client.Home} keeps one for what must end with the connection:
 *       its client id, subscriptions and temporary destinations.
 *   <li>The {@link jmsq.client.Notifier} keeps one for all the connections of a factory and role,
 *       on which it listens for them.
 * </ul>
 *
 * <p>A message is taken as a client-mode hold, and acknowledged by its receipt on whichever backend
 * commits. So a consumer that waits has no transaction open, a process that dies gives its messages
 * back, and an acknowledgement that comes too late fails with all that is in its transaction.
 *
 * <p>Locks are taken in this order: unit of work, home, login, notifier, watch, doorbell. None is
 * held while the application's code runs.
 */
package jmsq.client;
