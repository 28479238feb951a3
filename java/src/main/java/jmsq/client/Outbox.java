package jmsq.client;

import jakarta.jms.JMSException;
import java.util.ArrayList;
import java.util.List;
import jmsq.sql.Dispatch;
import jmsq.sql.Envelope;
import jmsq.sql.Errors;
import jmsq.sql.Link;
import jmsq.sql.MessageSql;
import jmsq.sql.Outgoing;
import jmsq.sql.SendSql;
import jmsq.sql.Stamp;
import jmsq.sql.XaSql;

/**
 * The sends of one transaction. It is for one thread at a time.
 *
 * <p>They are kept in memory, and stored with the acknowledgements in one statement. Too many, or
 * one that cannot wait, <i>spill</i> into an open transaction on the server. That is on a backend
 * of its own, so that the session cannot receive what it has not committed.
 */
final class Outbox {
  static final int MAX_MESSAGES = 2000;
  static final long MAX_BYTES = 1 << 20;

  private final Links links;
  private final IdReserve ids;
  private final Holdings holdings;
  private final List<Outgoing> kept = new ArrayList<>();
  private long keptBytes;
  private Link spilled;
  private JMSException failure; // which took earlier sends with it

  Outbox(JmsqConnection connection, Holdings holdings) {
    this.links = holdings.links;
    this.ids = connection.login.ids;
    this.holdings = holdings;
  }

  boolean isEmpty() {
    return kept.isEmpty() && spilled == null && failure == null;
  }

  Stamp send(Dispatch how, Envelope what) throws JMSException {
    checkWhole();
    IdReserve.Drawn drawn = what.size() < MAX_BYTES ? ids.draw(how, what, this::reserve) : null;
    boolean first = isEmpty();
    try {
      if (drawn == null) {
        return SendSql.send(spill(), how, what);
      }
      kept.add(new Outgoing(how, what, drawn.ticket()));
      keptBytes += what.size();
      if (kept.size() >= MAX_MESSAGES || keptBytes >= MAX_BYTES) {
        spill();
      }
      return drawn.stamp();
    } catch (JMSException e) {
      discard();
      failure = first ? null : e;
      throw e;
    }
  }

  /** Has the transaction acknowledge those of the messages that still exist. */
  void acknowledgeIfThere(List<String> receipts) throws JMSException {
    if (!receipts.isEmpty()) {
      MessageSql.ack(open(), receipts, true);
    }
  }

  /** Stores the sends and acknowledges the messages, all or none. It is then empty either way. */
  void commit(List<String> receipts) throws JMSException {
    finish(
        () -> {
          if (spilled != null) {
            SendSql.store(spilled, kept, receipts, true);
          } else if (!kept.isEmpty() || !receipts.isEmpty()) {
            holdings.onSpareLink(link -> SendSql.store(link, kept, receipts, false));
          }
        });
  }

  /** The same, in a transaction that it leaves prepared. */
  void prepare(List<String> receipts, String id) throws JMSException {
    finish(
        () -> {
          SendSql.store(open(), kept, receipts, false);
          XaSql.prepare(spilled, id);
        });
  }

  void discard() {
    failure = null;
    clearKept();
    Link link = spilled;
    spilled = null;
    if (link != null) {
      link.endTransaction();
      links.release(link);
    }
  }

  private void finish(Unchecked.Action action) throws JMSException {
    try {
      checkWhole();
      action.run();
    } catch (JMSException e) {
      ids.forget(); // a restart of the server has made them void
      throw e;
    } finally {
      discard();
    }
  }

  /** An error leaves the transaction as it was, unless that is on the link that is at hand. */
  private <T> T reserve(Link.Call<T> call) throws JMSException {
    if (spilled == null) {
      return holdings.onSpareLink(call);
    }
    try {
      return call.on(spilled);
    } catch (JMSException e) {
      discard();
      failure = e;
      throw e;
    }
  }

  private Link open() throws JMSException {
    if (spilled == null) {
      spilled = links.borrow();
      spilled.begin();
    }
    return spilled;
  }

  private Link spill() throws JMSException {
    Link link = open();
    if (!kept.isEmpty()) {
      SendSql.store(link, kept, List.of(), false);
      clearKept();
    }
    return link;
  }

  private void clearKept() {
    kept.clear();
    keptBytes = 0;
  }

  private void checkWhole() throws JMSException {
    if (failure != null) {
      throw Errors.rolledBack(failure);
    }
  }
}
