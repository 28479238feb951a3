package jmsq;

import static javax.transaction.xa.XAResource.TMFAIL;
import static javax.transaction.xa.XAResource.TMJOIN;
import static javax.transaction.xa.XAResource.TMNOFLAGS;
import static javax.transaction.xa.XAResource.TMRESUME;
import static javax.transaction.xa.XAResource.TMSTARTRSCAN;
import static javax.transaction.xa.XAResource.TMSUCCESS;
import static javax.transaction.xa.XAResource.TMSUSPEND;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.TransactionInProgressException;
import jakarta.jms.TransactionRolledBackException;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.postgresql.xa.PGXADataSource;

/** The XA protocol, driven by hand. */
class XaTest extends ServerTest {
  private static final AtomicInteger SERIAL = new AtomicInteger();

  private JmsqXAConnectionFactory xaFactory;
  private XAConnection connection;
  private XASession session;
  private XAResource resource;

  /** Both parts are as long as they may be. */
  record Id(int number) implements Xid {
    Id() {
      this(SERIAL.incrementAndGet());
    }

    @Override
    public int getFormatId() {
      return Integer.MIN_VALUE;
    }

    @Override
    public byte[] getGlobalTransactionId() {
      byte[] bytes = new byte[MAXGTRIDSIZE];
      Arrays.fill(bytes, (byte) -number);
      return bytes;
    }

    @Override
    public byte[] getBranchQualifier() {
      return getGlobalTransactionId();
    }
  }

  @BeforeEach
  void connect() throws Exception {
    xaFactory = new JmsqXAConnectionFactory(url());
    connection = closing(xaFactory.createXAConnection());
    connection.start();
    session = connection.createXASession();
    resource = session.getXAResource();
  }

  @AfterEach
  void nothingIsPrepared() throws Exception {
    assertEquals(
        List.of(), sql("SELECT gid FROM pg_prepared_xacts WHERE database = current_database()"));
  }

  private static void send(Session session, String body) throws JMSException {
    session.createProducer(session.createQueue("results")).send(session.createTextMessage(body));
  }

  /** Makes an ended branch that has moved one message. */
  private Xid relay() throws Exception {
    Xid xid = new Id();
    resource.start(xid, TMNOFLAGS);
    send(session, text(session.createConsumer(queue).receive(LONG_MS)));
    resource.end(xid, TMSUCCESS);
    return xid;
  }

  private void assertMoved(boolean moved) throws Exception {
    assertEquals(moved ? List.of("pay") : List.of(), stored("results", "all"));
    await("the message", () -> stored("work", moved ? "all" : "ready").size() == (moved ? 0 : 1));
  }

  private static void assertCode(int code, Executable call) {
    assertEquals(code, assertThrows(XAException.class, call).errorCode);
  }

  @Test
  void aWaitForTheReplyToAnUncommittedRequestIsRefused() throws Exception {
    Xid xid = new Id();
    resource.start(xid, TMNOFLAGS);
    Message request = session.createMessage();
    request.setJMSReplyTo(session.createTemporaryQueue());
    session.createProducer(queue).send(request);
    MessageConsumer replies = session.createConsumer(request.getJMSReplyTo());
    assertMentions(assertThrows(JMSException.class, replies::receive), "Commit first");
    resource.end(xid, TMSUCCESS);
    resource.commit(xid, true);
    assertNull(replies.receive(50));
  }

  @ParameterizedTest
  @CsvSource({"true, true", "true, false", "false, true", "false, false"})
  void aBranchCommitsOrRollsBackWholeAlsoAfterItsSessionHasClosed(boolean prepare, boolean commit)
      throws Exception {
    enqueue("pay");
    Xid xid = relay();
    connection.close();
    if (prepare) {
      assertEquals(XAResource.XA_OK, resource.prepare(xid));
    }
    assertEquals(List.of(), stored("results", "all"));
    assertEquals(List.of(), stored("work", "ready"));
    if (commit) {
      resource.commit(xid, !prepare);
    } else {
      resource.rollback(xid);
    }
    assertMoved(commit);
    assertCode(XAException.XAER_NOTA, () -> resource.rollback(xid));
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void anotherFactoryRecoversItAndTheDriverLeavesItAlone(boolean commit) throws Exception {
    PGXADataSource source = new PGXADataSource();
    source.setUrl(url());
    javax.sql.XAConnection jdbc = source.getXAConnection();
    closing((AutoCloseable) jdbc::close);
    Xid drivers = new Id();
    jdbc.getXAResource().start(drivers, TMNOFLAGS);
    sql(jdbc.getConnection(), "INSERT INTO ledger VALUES ('x')");
    jdbc.getXAResource().end(drivers, TMSUCCESS);
    jdbc.getXAResource().prepare(drivers);
    enqueue("pay");
    Xid xid = relay();
    resource.prepare(xid);

    XAResource other =
        closing(new JmsqXAConnectionFactory(url()).createXAContext()).getXAResource();
    Xid[] found = other.recover(TMSTARTRSCAN);
    assertEquals(1, found.length);
    assertEquals(found[0], xid);
    assertEquals(0, other.recover(TMNOFLAGS).length);
    assertEquals(1, jdbc.getXAResource().recover(TMSTARTRSCAN).length);
    jdbc.getXAResource().rollback(drivers);
    if (commit) {
      other.commit(found[0], false);
    } else {
      other.rollback(found[0]);
    }
    assertMoved(commit);
  }

  @Test
  void branchesInterleaveAndSessionsJoin() throws Exception {
    Xid first = new Id();
    Xid second = new Id();
    resource.start(first, TMNOFLAGS);
    send(session, "a");
    resource.end(first, TMSUSPEND);
    send(session, "outside");
    resource.start(second, TMNOFLAGS);
    send(session, "dropped");
    resource.end(second, TMFAIL);
    resource.start(first, TMRESUME);
    XASession joining = closing(xaFactory.createXAConnection()).createXASession();
    assertTrue(resource.isSameRM(joining.getXAResource()));
    joining.getXAResource().start(first, TMJOIN);
    send(joining, "b");
    resource.end(first, TMSUCCESS);
    assertCode(XAException.XAER_PROTO, () -> resource.prepare(first));
    joining.getXAResource().end(first, TMSUCCESS);
    assertCode(XAException.XA_RBROLLBACK, () -> resource.prepare(second));
    resource.prepare(first);
    resource.commit(first, false);
    assertEquals(List.of("outside", "a", "b"), stored("results", "ready"));
  }

  @Test
  void aBranchThatTimesOutGivesItsMessageBackAndTakesNoMoreWork() throws Exception {
    enqueue("pay");
    MessageConsumer consumer = session.createConsumer(queue);
    resource.setTransactionTimeout(1);
    Xid xid = new Id();
    resource.start(xid, TMNOFLAGS);
    try {
      consumer.receive(LONG_MS);
    } catch (TransactionRolledBackException e) {
      assertMentions(e, "timed out"); // on a busy machine
    }
    await("the timeout", () -> stored("work", "ready").size() == 1);
    assertThrows(TransactionRolledBackException.class, () -> send(session, "late"));
    assertCode(XAException.XA_RBTIMEOUT, () -> resource.end(xid, TMSUCCESS));
    assertCode(XAException.XA_RBTIMEOUT, () -> resource.commit(xid, true));
    assertMoved(false);
  }

  @Test
  void aRollbackFromAnotherThreadLetsNoLaterSendOut() throws Exception {
    Xid xid = new Id();
    resource.start(xid, TMNOFLAGS);
    resource.rollback(xid);
    assertThrows(TransactionRolledBackException.class, () -> send(session, "late"));
    resource.start(new Id(), TMNOFLAGS);
    resource.rollback(new Id(SERIAL.get()));
    assertEquals(List.of(), stored("results", "all"));
  }

  @Test
  void aManagersTimeoutLetsNoLaterWorkTakeEffectByItself() throws Exception {
    enqueue("pay");
    MessageConsumer consumer = session.createConsumer(queue);
    Xid xid = new Id();
    resource.start(xid, TMNOFLAGS);
    inBackground(
            () -> {
              resource.end(xid, TMFAIL);
              resource.rollback(xid);
              return null;
            })
        .get();
    assertThrows(TransactionRolledBackException.class, () -> send(session, "late"));
    assertThrows(TransactionRolledBackException.class, consumer::receiveNoWait);
    assertMoved(false);
    resource.commit(relay(), true);
    assertMoved(true);
  }

  @Test
  void aRollbackThatOvertakesThePrepareLeavesNothingPrepared() throws Exception {
    enqueue("pay");
    Xid xid = relay();
    java.sql.Connection blocker = transaction();
    sql(blocker, "LOCK jmsq.stored_message");
    Future<Integer> prepare = inBackground(() -> resource.prepare(xid));
    await("the prepare to wait", () -> backends("wait_event_type = 'Lock'") > 0);
    FutureTask<Void> rollback =
        new FutureTask<>(
            () -> {
              resource.rollback(xid);
              return null;
            });
    Thread reaper = new Thread(rollback);
    reaper.start();
    await("the rollback to wait", () -> reaper.getState() == Thread.State.WAITING);
    blocker.rollback();
    prepare.get();
    rollback.get();
    assertMoved(false);
  }

  @ParameterizedTest
  @CsvSource({
    "topic, true, false", "topic, true, true", "topic, false, true",
    "shared, true, false", "shared, false, true", "temporary, true, true"
  })
  void workCommitsThoughItsMessageHasGoneWithItsConsumer(
      String kind, boolean prepare, boolean disconnect) throws Exception {
    Destination source = kind.equals("temporary") ? session.createTemporaryQueue() : topic;
    MessageConsumer consumer =
        kind.equals("shared")
            ? session.createSharedConsumer(topic, "readers")
            : session.createConsumer(source);
    session.createProducer(source).send(session.createTextMessage("pay"));
    Xid xid = new Id();
    resource.start(xid, TMNOFLAGS);
    send(session, text(consumer.receive(LONG_MS)));
    resource.end(xid, TMSUCCESS);
    (disconnect ? connection : consumer).close();
    if (prepare) {
      resource.prepare(xid);
    }
    resource.commit(xid, !prepare);
    assertMoved(true);
  }

  @Test
  void aSubscriberComesAndGoesWhileAPublishIsPrepared() throws Exception {
    MessageConsumer leaving = session(Session.AUTO_ACKNOWLEDGE).createConsumer(topic);
    MessageConsumer staying = session(Session.AUTO_ACKNOWLEDGE).createConsumer(topic);
    Xid xid = new Id();
    resource.start(xid, TMNOFLAGS);
    session.createProducer(topic).send(session.createTextMessage("news"));
    resource.end(xid, TMSUCCESS);
    resource.prepare(xid);
    leaving.close();
    session(Session.AUTO_ACKNOWLEDGE).createConsumer(topic);
    assertNull(staying.receiveNoWait());
    resource.commit(xid, false);
    assertEquals("news", text(staying.receive(LONG_MS)));
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aBranchTooBigForMemoryIsPreparedWhole(boolean commit) throws Exception {
    Xid xid = new Id();
    resource.start(xid, TMNOFLAGS);
    for (int i = 0; i < 5; i++) {
      send(session, "x".repeat(400_000));
    }
    resource.end(xid, TMSUCCESS);
    resource.prepare(xid);
    killBackends();
    XAResource other =
        closing(new JmsqXAConnectionFactory(url()).createXAContext()).getXAResource();
    if (commit) {
      other.commit(xid, false);
    } else {
      other.rollback(xid);
    }
    assertEquals(commit ? 5 : 0, stored("results", "ready").size());
  }

  @Test
  void aBranchThatHasLostItsMessageDoesNotPrepare() throws Exception {
    enqueue("pay");
    Xid xid = relay();
    sql("SELECT jmsq.reclaim('work')");
    assertCode(XAException.XA_RBROLLBACK, () -> resource.prepare(xid));
    assertMoved(false);
  }

  @Test
  void misuseGetsTheStandardsCodeAndLosesNothing() throws Exception {
    assertTrue(session.getTransacted());
    assertThrows(TransactionInProgressException.class, session::commit);
    assertThrows(TransactionInProgressException.class, session::rollback);
    Xid empty = new Id();
    assertCode(XAException.XAER_NOTA, () -> resource.start(empty, TMJOIN));
    assertCode(XAException.XAER_NOTA, () -> resource.commit(empty, false));
    assertCode(XAException.XAER_INVAL, () -> resource.start(null, TMNOFLAGS));
    assertCode(XAException.XAER_INVAL, () -> resource.start(empty, TMFAIL));
    resource.start(empty, TMNOFLAGS);
    assertCode(XAException.XAER_PROTO, () -> resource.start(new Id(), TMNOFLAGS));
    resource.end(empty, TMSUCCESS);
    assertEquals(XAResource.XA_RDONLY, resource.prepare(empty));

    enqueue("pay");
    Xid xid = relay();
    assertCode(XAException.XAER_DUPID, () -> resource.start(xid, TMNOFLAGS));
    assertCode(XAException.XAER_PROTO, () -> resource.start(xid, TMRESUME));
    assertCode(XAException.XAER_PROTO, () -> resource.end(xid, TMSUCCESS));
    assertCode(XAException.XAER_PROTO, () -> resource.commit(xid, false));
    resource.prepare(xid);
    assertCode(XAException.XAER_PROTO, () -> resource.prepare(xid));
    assertCode(XAException.XAER_PROTO, () -> resource.commit(xid, true));
    resource.commit(xid, false);
    assertMoved(true);
  }
}
