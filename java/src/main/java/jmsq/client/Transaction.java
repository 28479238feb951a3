package jmsq.client;

import jakarta.jms.JMSException;
import java.util.List;
import jmsq.sql.Dispatch;
import jmsq.sql.Envelope;
import jmsq.sql.Stamp;

/**
 * Decides when a session's sends and receives take effect. A session has a {@link LocalTransaction}
 * or {@link NoTransaction} of its own, which gives way to an {@link XaBranch} or a {@link
 * JoinedTransaction} while there is one.
 */
interface Transaction {
  /** Sends once, whatever the outcome. */
  Stamp send(Dispatch how, Envelope what) throws JMSException;

  /** Gives a message for which the server need not be asked, or null. */
  default Delivery takeAhead(Holdings holdings, Feed feed) throws JMSException {
    return holdings.takeAhead(feed);
  }

  /** Gives the server's next message, or null. It may take up to limit - 1 more for later. */
  default Delivery take(Holdings holdings, Feed feed, int limit) throws JMSException {
    return holdings.take(feed, limit);
  }

  /** Keeps a message that could not be handed over from being settled with the others. */
  default void failUnseen(Holdings holdings, Delivery delivery) {
    holdings.fail(List.of(delivery));
  }

  /** Whether it may find what other consumers cannot, or miss what they can. */
  default boolean hasOwnView(Holdings holdings) {
    return holdings.holdsGroup();
  }
}
