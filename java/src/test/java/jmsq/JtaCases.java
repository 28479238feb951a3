package jmsq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSException;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import jakarta.transaction.RollbackException;
import jakarta.transaction.Transaction;
import jakarta.transaction.TransactionManager;
import java.sql.Connection;
import java.sql.DriverManager;
import java.util.List;
import javax.transaction.xa.XAResource;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.postgresql.xa.PGXADataSource;

/** What every transaction manager must be able to do with jmsq and a second database. */
abstract class JtaCases extends ServerTest {
  TransactionManager manager;
  private String second;
  private XAConnection connection;
  XASession session;
  private javax.sql.XAConnection database;

  /** Gives a manager in which the test may enlist these resources, and others like them. */
  abstract TransactionManager start(XAResource messages, XAResource rows) throws Exception;

  @BeforeEach
  void connect() throws Exception {
    second = value("SELECT current_database()") + "_rows";
    sql("DROP DATABASE IF EXISTS " + second + " WITH (FORCE)");
    sql("CREATE DATABASE " + second);
    PGXADataSource source = new PGXADataSource();
    source.setUrl(urlOf(second));
    database = source.getXAConnection();
    closing((AutoCloseable) database::close);
    sql(database.getConnection(), "CREATE TABLE entry (item text UNIQUE INITIALLY DEFERRED)");
    connection = closing(new JmsqXAConnectionFactory(url()).createXAConnection());
    connection.start();
    session = connection.createXASession();
    manager = start(session.getXAResource(), database.getXAResource());
  }

  @AfterEach
  void nothingIsPrepared() throws Exception {
    String query = "SELECT gid FROM pg_prepared_xacts WHERE database IN (current_database(), ?)";
    assertEquals(List.of(), sql(query, second));
  }

  Transaction begin() throws Exception {
    manager.begin();
    enlist(session.getXAResource());
    return manager.getTransaction();
  }

  void enlist(XAResource resource) throws Exception {
    assertTrue(manager.getTransaction().enlistResource(resource));
  }

  String receive() throws JMSException {
    return text(session.createConsumer(queue).receive(LONG_MS));
  }

  static void send(XASession session, String body) throws JMSException {
    session.createProducer(session.createQueue("results")).send(session.createTextMessage(body));
  }

  void insert(String... items) throws Exception {
    enlist(database.getXAResource());
    sql(database.getConnection(), "INSERT INTO entry SELECT unnest(?::text[])", (Object) items);
  }

  /** The order "pay" has either become a row and a result, or is still to be had. */
  void assertPaid(boolean paid) throws Exception {
    List<String> expected = paid ? List.of("pay") : List.of();
    try (Connection jdbc = DriverManager.getConnection(urlOf(second))) {
      assertEquals(expected, sql(jdbc, "SELECT item FROM entry"));
    }
    assertEquals(expected, stored("results", "all"));
    assertEquals(paid ? List.of() : List.of("pay"), stored("work", paid ? "all" : "ready"));
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aMessageAndItsRowEndTogether(boolean commit) throws Exception {
    enqueue("pay");
    begin();
    send(session, receive());
    insert("pay");
    if (commit) {
      manager.commit();
    } else {
      manager.rollback();
    }
    assertPaid(commit);
  }

  @Test
  void messagesThatCannotBePreparedUndoTheRow() throws Exception {
    enqueue("pay");
    manager.begin();
    insert("pay");
    enlist(session.getXAResource());
    send(session, receive());
    sql("SELECT jmsq.reclaim('work')");
    assertThrows(RollbackException.class, manager::commit);
    assertPaid(false);
  }

  @Test
  void oneSessionCommitsInOnePhaseWhileItsOtherTransactionIsSuspended() throws Exception {
    enqueue("pay");
    Transaction outer = begin();
    String order = receive();
    suspend();

    begin();
    session.createProducer(session.createQueue("notes")).send(session.createTextMessage("tried"));
    manager.commit();
    assertEquals(List.of("tried"), stored("notes", "ready"));
    assertEquals(List.of("pay"), stored("work", "all"));

    resume(outer);
    send(session, order);
    insert(order);
    manager.commit();
    assertPaid(true);
  }

  @Test
  void aSecondSessionJoinsAfterTheFirst() throws Exception {
    payThroughTwoSessions(true);
  }

  void payThroughTwoSessions(boolean firstHasLeft) throws Exception {
    enqueue("pay");
    Transaction transaction = begin();
    String order = receive();
    if (firstHasLeft) {
      transaction.delistResource(session.getXAResource(), XAResource.TMSUCCESS);
    }
    XASession joining = connection.createXASession();
    enlist(joining.getXAResource());
    send(joining, order);
    insert(order);
    manager.commit();
    assertPaid(true);
  }

  @Test
  void aTimeoutGivesTheMessageBackAndLetsNoLateSendOut() throws Exception {
    enqueue("pay");
    manager.setTransactionTimeout(3);
    begin();
    manager.setTransactionTimeout(0);
    String order = receive();
    await("the timeout", () -> stored("work", "ready").size() == 1);
    awaitManagersTimeout();
    assertThrows(JMSException.class, () -> send(session, order));
    assertThrows(RollbackException.class, manager::commit);
    assertPaid(false);
  }

  void suspend() throws Exception {
    manager.suspend();
  }

  void resume(Transaction transaction) throws Exception {
    manager.resume(transaction);
  }

  /** For a manager that ends a branch itself at the timeout, waits until it has. */
  void awaitManagersTimeout() throws Exception {}
}
