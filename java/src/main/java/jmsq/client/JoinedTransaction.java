package jmsq.client;

import jakarta.jms.JMSException;
import java.util.List;
import jmsq.sql.Dispatch;
import jmsq.sql.Envelope;
import jmsq.sql.Link;
import jmsq.sql.MessageSql;
import jmsq.sql.SendSql;
import jmsq.sql.Stamp;
import jmsq.sql.Stored;

/** The application's JDBC transaction. Each call runs in it at once, and no record is kept. */
record JoinedTransaction(Link link, OwnerLink owner) implements Transaction {
  /** Long enough for the acknowledgement that follows at once; after it, a rollback frees. */
  private static final long HANDOVER_LEASE_MS = 1000;

  @Override
  public Stamp send(Dispatch how, Envelope what) throws JMSException {
    return SendSql.send(link, how, what);
  }

  @Override
  public Delivery takeAhead(Holdings holdings, Feed feed) {
    holdings.returnAhead(feed);
    return null;
  }

  @Override
  public Delivery take(Holdings holdings, Feed feed, int limit) throws JMSException {
    Source source = feed.source;
    link.requireTransaction();
    List<Stored> taken =
        source.ownerOnly
            ? owner.call(
                own -> MessageSql.lease(own, source.queue(), feed.selector, HANDOVER_LEASE_MS))
            : MessageSql.take(link, source.queue(), feed.selector);
    if (taken.isEmpty()) {
      return null;
    }
    if (source.ownerOnly) {
      MessageSql.ack(link, List.of(taken.get(0).receipt()), false);
    }
    return new Delivery(source, taken.get(0));
  }

  /** The application's commit would consume it, so that must not succeed. */
  @Override
  public void failUnseen(Holdings holdings, Delivery delivery) {
    link.abort();
  }

  @Override
  public boolean hasOwnView(Holdings holdings) {
    return true;
  }
}
