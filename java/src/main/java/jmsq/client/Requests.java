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
  private volatile String unseenIn; // the id of that transaction
  private volatile boolean anySeen;

  void sentIn(Transaction transaction) throws JMSException {
    if (!anySeen) {
      String id = idOf(transaction);
      anySeen = id == null || unseenIn != null && !unseenIn.equals(id);
      unseenIn = id;
    }
  }

  void checkAnswerable(JmsqSession session) throws JMSException {
    if (!anySeen && unseenIn != null && unseenIn.equals(idOf(session.transaction()))) {
      throw new IllegalStateException(
          "No reply can come, because the request is in this thread's database transaction, and"
              + " nobody sees it before the commit. Commit first, or call sendAndReceive from a"
              + " method with @Transactional(propagation = NOT_SUPPORTED).");
    }
  }

  private static String idOf(Transaction transaction) throws JMSException {
    return transaction instanceof JoinedTransaction joined
        ? SessionSql.transactionId(joined.link())
        : null;
  }
}
