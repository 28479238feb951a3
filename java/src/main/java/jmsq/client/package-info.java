/**
 * Internal: connections, sessions, producers and consumers.
 *
 * <p>A JMS connection is several PostgreSQL backends, and an idle one is almost none:
 *
 * <ul>
 *   <li>A session's {@link jmsq.client.Holdings} borrow one from taking a message until that is
 *       settled.
 *   <li>A transaction's {@link jmsq.client.Outbox} borrows one only for sends that it cannot keep
 *       until the commit.
 *   <li>A connection's {@link jmsq.client.OwnerLink} keeps one for what must end with the
 *       connection: its client id, subscriptions and temporary destinations.
 *   <li>The {@link jmsq.client.Notifier} keeps one for all the connections of a factory and role,
 *       on which it listens for them.
 * </ul>
 *
 * <p>A message is taken as a client-mode hold, and acknowledged by its receipt on whichever backend
 * commits. So a consumer that waits has no transaction open, a process that dies gives its messages
 * back, and an acknowledgement that comes too late fails with all that is in its transaction. A
 * {@link jmsq.client.Transaction} decides when that is.
 *
 * <p>Mutexes are taken in this order: transaction, holdings, owner link, link. None is held while
 * the application's code runs. Monitors come last, and are held across neither I/O nor a wait.
 */
package jmsq.client;
