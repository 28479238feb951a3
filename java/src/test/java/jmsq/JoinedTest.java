package jmsq;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Destination;
import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.Message;
import java.util.List;
import java.util.concurrent.Future;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.TransactionAwareDataSourceProxy;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.transaction.support.TransactionTemplate;

/** A context inside the application's own JDBC transaction. */
class JoinedTest extends ServerTest {
  @Test
  void aRowAndAMessageCommitOrVanishTogether() throws Exception {
    java.sql.Connection jdbc = transaction();
    for (String entry : List.of("dropped", "kept")) {
      try (JMSContext context = factory.createContext(jdbc)) {
        sql(jdbc, "INSERT INTO ledger VALUES (?)", entry);
        context.createProducer().send(queue, entry);
      }
      assertEquals(List.of(), stored("work", "all"));
      assertEquals(0, backends("true"));
      if (entry.equals("kept")) {
        jdbc.commit();
      }
      jdbc.rollback();
    }
    assertEquals(List.of("kept"), sql("TABLE ledger"));
    assertEquals(List.of("kept"), stored("work", "ready"));
  }

  @Test
  void aWaitForTheReplyToAnUncommittedRequestIsRefused() throws Exception {
    JMSContext server = context();
    server
        .createConsumer(queue)
        .setMessageListener(
            request ->
                server.createProducer().send(assertDoesNotThrow(request::getJMSReplyTo), request));
    java.sql.Connection jdbc = transaction();
    JMSContext context = closing(factory.createContext(jdbc));
    Destination replyTo = context.createTemporaryQueue();
    JMSConsumer replies = context.createConsumer(replyTo);
    context.createProducer().setJMSReplyTo(replyTo).send(queue, "first");
    assertMentions(
        assertThrows(IllegalStateRuntimeException.class, replies::receive), "Commit first");
    jdbc.commit();

    context.createProducer().setJMSReplyTo(replyTo).send(queue, "second");
    assertEquals("first", text(replies.receive(LONG_MS)));
    assertNull(replies.receive(50));
    jdbc.commit();
    assertEquals("second", text(replies.receive(LONG_MS)));
    jdbc.commit();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aRollbackGivesTheMessageBackAndACommitSettlesIt(boolean subscribed) throws Exception {
    java.sql.Connection jdbc = transaction();
    JMSContext context = closing(factory.createContext(jdbc));
    Destination destination = subscribed ? topic : queue;
    JMSConsumer consumer = context.createConsumer(destination);
    Future<Message> waiting = inBackground(consumer::receive);
    context().createProducer().send(destination, "pay");
    assertFalse(waiting.get().getJMSRedelivered());
    jdbc.rollback();
    assertTrue(consumer.receive(LONG_MS).getJMSRedelivered());
    jdbc.commit();
    assertEquals("0", value("SELECT sum(ready + delayed + in_flight) FROM jmsq.stats"));
  }

  @Test
  void plainSpringNeedsOnlyAFactoryOnItsDataSource() throws Exception {
    DataSource source = new TransactionAwareDataSourceProxy(pool(1));
    JmsTemplate jms = new JmsTemplate(new JmsqConnectionFactory(source));
    TransactionTemplate transactions =
        new TransactionTemplate(new DataSourceTransactionManager(source));
    transactions.executeWithoutResult(
        status -> {
          jms.convertAndSend("work", "dropped");
          status.setRollbackOnly();
        });
    transactions.executeWithoutResult(status -> jms.convertAndSend("work", "kept"));
    jms.convertAndSend("work", "alone");
    assertEquals(List.of("kept", "alone"), stored("work", "all"));
  }

  @Test
  void whatWouldBreakThePromiseIsRefused() throws Exception {
    enqueue("safe");
    java.sql.Connection jdbc = transaction();
    JMSContext context = closing(factory.createContext(jdbc));
    JMSConsumer consumer = context.createConsumer(queue);
    assertMentions(
        assertThrows(IllegalStateRuntimeException.class, context::commit), "JDBC connection");
    assertThrows(
        IllegalStateRuntimeException.class, () -> consumer.setMessageListener(message -> {}));
    jdbc.setAutoCommit(true);
    assertMentions(
        assertThrows(IllegalStateRuntimeException.class, consumer::receiveNoWait),
        "setAutoCommit(false)");
    assertEquals(List.of("safe"), stored("work", "ready"));
  }
}
