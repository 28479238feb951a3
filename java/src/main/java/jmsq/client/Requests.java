package jmsq.client;

import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jmsq.sql.SessionSql;

/**
 * What a connection has sent that asks for a reply on one temporary queue. While all of it is in
 * the application's open transaction nobody can see it, so a wait for the reply there could never
 * end.
 */
final class Requests {
  private volatile Object unseenIn; // what identifies that transaction
  private volatile boolean anySeen;

  void sentIn(Transaction transaction) throws JMSException {
    if (!anySeen) {
      Object id = idOf(transaction);
      anySeen = id == null || unseenIn != null && !unseenIn.equals(id);
      unseenIn = id;
    }
  }

  void checkAnswerable(JmsqSession session) throws JMSException {
    if (!anySeen && unseenIn != null && unseenIn.equals(idOf(session.transaction()))) {
      throw new IllegalStateException(
          "No reply can come, because the request is in this thread's transaction, and"
              + " nobody sees it before the commit. Commit first, or call sendAndReceive from a"
              + " method with @Transactional(propagation = NOT_SUPPORTED).");
    }
  }

  private static Object idOf(Transaction transaction) throws JMSException {
    if (transaction instanceof JoinedTransaction joined) {
      return SessionSql.transactionId(joined.link());
    }
    return transaction instanceof XaBranch ? transaction : null;
  }
}
