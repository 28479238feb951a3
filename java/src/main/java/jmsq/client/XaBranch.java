package jmsq.client;

import static java.util.stream.Collectors.partitioningBy;

import jakarta.jms.JMSException;
import jakarta.jms.TransactionRolledBackException;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import jmsq.sql.Dispatch;
import jmsq.sql.Envelope;
import jmsq.sql.Errors;
import jmsq.sql.MessageSql;
import jmsq.sql.Stamp;
import jmsq.threads.DelayedTask;
import jmsq.threads.Mutex;
import jmsq.threads.Threads;

/**
 * jmsq's part in one global transaction. Until it is prepared it is only sends and receipts in
 * memory, so it can be suspended, joined and interleaved with others. Any thread may call it.
 */
final class XaBranch implements Transaction {
  private static final int UNDOOMED = 0;

  /** Long enough for the prepare that follows at once; after it, any rollback frees. */
  private static final long HANDOVER_LEASE_MS = 2000;

  private final Mutex mutex = new Mutex();
  private final String id;
  private final Links links;
  private final Holdings first;
  private final Outbox outbox;
  private final Map<Holdings, List<Delivery>> received = new HashMap<>();
  private final Set<XAResource> active = new HashSet<>();
  private final Set<XAResource> suspended = new HashSet<>();
  private final DelayedTask timeout = new DelayedTask(() -> doom(XAException.XA_RBTIMEOUT));
  private List<String> leased = List.of();
  private int doom = UNDOOMED; // the code that says why it was rolled back
  private volatile boolean prepared;

  XaBranch(String id, JmsqSession session) {
    this.id = id;
    this.links = session.connection.links;
    this.first = session.holdings;
    this.outbox = new Outbox(session.connection, first);
  }

  void limitTo(int seconds) {
    timeout.planIn(TimeUnit.SECONDS.toMillis(seconds));
  }

  /** Whether the server may have it as a prepared transaction. */
  boolean isPrepared() {
    return prepared;
  }

  @Override
  public Stamp send(Dispatch how, Envelope what) throws JMSException {
    return mutex.get(
        () -> {
          checkUsable();
          return outbox.send(how, what);
        });
  }

  /** It takes none ahead, since the session's next transaction could then pass this in a group. */
  @Override
  public Delivery takeAhead(Holdings holdings, Feed feed) {
    holdings.returnAhead(feed);
    return null;
  }

  @Override
  public Delivery take(Holdings holdings, Feed feed, int limit) throws JMSException {
    return mutex.get(
        () -> {
          checkUsable();
          Delivery delivery = holdings.take(feed, 1);
          adopt(holdings);
          return delivery;
        });
  }

  /** Takes over the messages that a session has delivered and not settled. */
  void adopt(Holdings holdings) {
    mutex.run(
        () -> {
          received
              .computeIfAbsent(holdings, key -> new ArrayList<>())
              .addAll(holdings.delegateAll());
          if (doom != UNDOOMED) {
            undo();
          }
        });
  }

  void associate(XAResource resource, boolean resume) throws XAException {
    mutex.run(
        () -> {
          if (prepared) {
            throw XaErrors.misuse("The branch is prepared, and takes no more work.");
          }
          checkNotDoomed();
          if (resume != suspended.contains(resource)) {
            throw XaErrors.misuse(
                resume
                    ? "This resource has not suspended the branch. Use TMJOIN."
                    : "This resource has suspended the branch. Use TMRESUME.");
          }
          suspended.remove(resource);
          active.add(resource);
        });
  }

  void dissociate(XAResource resource, int flags) throws XAException {
    mutex.run(
        () -> {
          boolean suspend = flags == XAResource.TMSUSPEND;
          if (!active.remove(resource) && (suspend || !suspended.remove(resource))) {
            throw XaErrors.misuse("This resource is not working in the branch. Call start first.");
          }
          checkNotDoomed();
          if (suspend) {
            suspended.add(resource);
          } else if (flags == XAResource.TMFAIL) {
            doom(XAException.XA_RBROLLBACK);
          }
        });
  }

  /** Says whether there was anything to prepare. After an XA_RB code, nothing is left. */
  boolean prepare() throws XAException {
    return mutex.get(
        () -> {
          checkMayFinish();
          List<Delivery> deliveries = deliveries();
          List<String> receipts = Delivery.receipts(deliveries);
          if (receipts.isEmpty() && outbox.isEmpty()) {
            letGo();
            return false;
          }
          try {
            // A hold would outlast a rollback that some other process makes.
            if (!receipts.isEmpty()) {
              first.onSpareLink(link -> MessageSql.extend(link, receipts, HANDOVER_LEASE_MS));
              leased = receipts;
            }
            letGo();
            outbox.prepare(requiredOf(deliveries), id);
            prepared = true;
            return true;
          } catch (JMSException e) {
            prepared = Errors.isInDoubt(e);
            throw failed(e);
          }
        });
  }

  void commitInOnePhase() throws XAException {
    mutex.run(
        () -> {
          checkMayFinish();
          try {
            outbox.commit(requiredOf(deliveries()));
            letGo();
          } catch (JMSException e) {
            throw failed(Errors.ofCommit(e));
          }
        });
  }

  /** Says whether it did. It waits for a prepare that is under way, and none begins afterwards. */
  boolean rollBackUnlessPrepared() {
    return mutex.get(
        () -> {
          doom(XAException.XA_RBROLLBACK);
          return !prepared;
        });
  }

  /** For a prepared branch, call this after the server has rolled it back. */
  void rollBack() {
    mutex.run(
        () -> {
          doom = doom == UNDOOMED ? XAException.XA_RBROLLBACK : doom;
          undo();
        });
  }

  private void doom(int code) {
    mutex.run(
        () -> {
          if (!prepared && doom == UNDOOMED) {
            doom = code;
            undo();
          }
        });
  }

  private XAException failed(JMSException cause) {
    if (!prepared) {
      rollBack();
    } else {
      undoInMemory();
    }
    return XaErrors.of(
        Errors.isInDoubt(cause) ? XAException.XAER_RMFAIL : XAException.XA_RBROLLBACK, cause);
  }

  private void undo() {
    undoInMemory();
    List<String> receipts = leased;
    leased = List.of();
    try {
      if (!receipts.isEmpty()) {
        links.alone(link -> MessageSql.giveBack(link, receipts, List.of()));
      }
    } catch (JMSException e) {
      Threads.LOG.log(Level.DEBUG, "Messages will come again when their leases end", e);
    }
  }

  private void undoInMemory() {
    timeout.cancel();
    outbox.discard();
    received.forEach(Holdings::fail);
    received.clear();
  }

  private void letGo() {
    timeout.cancel();
    received.forEach(Holdings::forget);
    received.clear();
  }

  private List<Delivery> deliveries() {
    return received.values().stream().flatMap(List::stream).toList();
  }

  /**
   * Gives the receipts that must still be good. Frameworks close a consumer before its transaction
   * ends, and a message that has gone with its subscription is no reason to undo the work for it.
   */
  private List<String> requiredOf(List<Delivery> deliveries) throws JMSException {
    Map<Boolean, List<Delivery>> mayBeGone =
        deliveries.stream().collect(partitioningBy(delivery -> delivery.source.mayHaveEnded()));
    outbox.acknowledgeIfThere(Delivery.receipts(mayBeGone.get(true)));
    return Delivery.receipts(mayBeGone.get(false));
  }

  private void checkMayFinish() throws XAException {
    if (prepared) {
      throw XaErrors.misuse("The branch is prepared. Commit it in two phases, or roll it back.");
    }
    if (!active.isEmpty() || !suspended.isEmpty()) {
      throw XaErrors.misuse("A resource is still working in the branch. Call end first.");
    }
    checkNotDoomed();
  }

  private void checkNotDoomed() throws XAException {
    if (doom != UNDOOMED) {
      throw XaErrors.of(doom, whyDoomed());
    }
  }

  private void checkUsable() throws JMSException {
    if (doom != UNDOOMED) {
      throw new TransactionRolledBackException(whyDoomed());
    }
  }

  private String whyDoomed() {
    return doom == XAException.XA_RBTIMEOUT
        ? "The transaction has timed out, and was rolled back. Begin another, with more time."
        : "The transaction was rolled back, perhaps by its manager's timeout. Begin another.";
  }
}
