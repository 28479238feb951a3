package jmsq;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.CompletionListener;
import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Sends that are kept until their commit, and asynchronous ones that share a commit. */
class SendTest extends ServerTest {
  private JMSContext transacted() {
    return closing(factory.createContext(Session.SESSION_TRANSACTED));
  }

  private static List<Object> headers(Message message) throws JMSException {
    return List.of(
        message.getJMSMessageID(),
        message.getJMSTimestamp(),
        message.getJMSDeliveryTime(),
        message.getJMSExpiration(),
        message.getJMSPriority());
  }

  @ParameterizedTest
  @ValueSource(ints = {Session.AUTO_ACKNOWLEDGE, Session.SESSION_TRANSACTED})
  void aPropertyJoinsABarrierAndForwardingDoesNot(int mode) throws Exception {
    sql("SELECT jmsq.drop_barrier('video')");
    JMSContext context = closing(factory.createContext(mode));
    Runnable commit = context.getTransacted() ? context::commit : () -> {};
    JMSProducer members = context.createProducer().setProperty("JMS_jmsq_join", "video");
    members.send(queue, "first").send(queue, "second");
    commit.run();
    sql("SELECT jmsq.close_barrier('video', 'assemble', 'done'::text)");

    JMSConsumer parts = context.createConsumer(queue);
    for (int i = 0; i < 2; i++) {
      Message part = parts.receive(LONG_MS);
      assertEquals("video", part.getStringProperty("JMS_jmsq_barrier"));
      context.createProducer().send(context.createQueue("archive"), part);
      commit.run();
    }
    Message followUp = context.createConsumer(context.createQueue("assemble")).receive(LONG_MS);
    assertEquals("done", text(followUp));
    assertEquals(2, followUp.getLongProperty("JMS_jmsq_acknowledged"));
  }

  @Test
  void anotherBrokersDelayIsKnownAtATransactedSend() throws Exception {
    JMSContext context = closing(factory.createContext(JMSContext.SESSION_TRANSACTED));
    context.createProducer().setProperty("size", 1).send(queue, "kept");
    Message message = context.createMessage();
    message.setIntProperty("DelaySeconds", 3600);
    context.createProducer().send(queue, message);
    context.commit();
    assertEquals(3_600_000, message.getJMSDeliveryTime() - message.getJMSTimestamp());
    assertEquals(
        message.getJMSMessageID(),
        value("SELECT 'ID:' || id FROM jmsq.browse('work', state => 'delayed')"));
  }

  @Test
  void aKeptMessageArrivesWithTheHeadersThatItsSenderSaw() throws Exception {
    sql("SELECT jmsq.configure('work', default_ttl_ms => 900000)");
    JMSContext context = transacted();
    JMSConsumer subscriber = context().createConsumer(topic);
    BytesMessage bytes = context.createBytesMessage();
    bytes.writeInt(7);
    List<Message> sent =
        List.of(
            context.createTextMessage("a"),
            bytes,
            context.createMapMessage(),
            context.createMessage());
    for (Message message : sent) {
      context.createProducer().setProperty("p", 1.5f).send(queue, message);
    }
    Message published = context.createTextMessage("news");
    context.createProducer().setTimeToLive(600_000).setPriority(8).send(topic, published);
    assertEquals(0, backends("xact_start IS NOT NULL"));
    context.commit();

    for (Message message : sent) {
      String selector = "JMSMessageID = '" + message.getJMSMessageID() + "'";
      Message got = context().createConsumer(queue, selector).receiveNoWait();
      assertEquals(headers(message), headers(got));
      assertEquals(message.getClass(), got.getClass());
      assertEquals(1.5f, got.getObjectProperty("p"));
      assertEquals(got.getJMSTimestamp() + 900_000, got.getJMSExpiration());
    }
    assertEquals(headers(published), headers(subscriber.receiveNoWait()));
  }

  @ParameterizedTest
  @ValueSource(strings = {"JMSXGroupID", "key"})
  void groupsAndLastValuesGoByTheTimeOfTheSend(String property) throws Exception {
    if (property.equals("key")) {
      sql("SELECT jmsq.configure('work', last_value_property => 'key')");
    }
    JMSContext context = transacted();
    context.createProducer().send(queue, "draws ids");
    context.commit();
    context().createProducer().setProperty(property, "k").send(queue, "earlier");
    Message later = context.createTextMessage("later");
    context.createProducer().setProperty(property, "k").send(queue, later);
    context.commit();
    List<String> bodies = stored("work", "ready");
    assertEquals(
        property.equals("key") ? List.of("later") : List.of("earlier", "later"),
        bodies.subList(1, bodies.size()));
    assertEquals(
        later.getJMSMessageID(), value("SELECT 'ID:' || max(id) FROM jmsq.browse('work')"));
  }

  @Test
  void aHugeTransactionSpillsAndStaysWholeAndInOrder() throws Exception {
    JMSContext context = transacted();
    JMSConsumer consumer = context.createConsumer(queue);
    for (boolean commit : new boolean[] {false, true}) {
      for (int n = 0; n < 5000; n++) {
        JMSProducer producer = context.createProducer().setProperty("n", n);
        producer.send(queue, n % 1700 == 1000 ? "x".repeat(2_000_000) : "x");
      }
      assertEquals(1, backends("state = 'idle in transaction'"));
      assertNull(consumer.receiveNoWait());
      if (commit) {
        context.commit();
      }
      context.rollback();
    }
    assertEquals(
        IntStream.range(0, 5000).mapToObj(Integer::toString).toList(),
        sql("SELECT properties ->> 'n' FROM jmsq.browse('work')"));
  }

  @Test
  void aBadDestinationFailsAtTheSendAndABadMessageFailsTheWholeCommit() throws Exception {
    enqueue("in");
    Session session = session(Session.SESSION_TRANSACTED);
    MessageProducer producer = session.createProducer(null);
    Queue results = session.createQueue("results");
    Message message = session.createTextMessage("x");
    producer.send(results, message);
    assertThrows(
        InvalidDestinationException.class,
        () -> producer.send(session.createTopic("work"), message));
    session.commit();

    session.createConsumer(queue).receiveNoWait();
    producer.send(results, message);
    message.setJMSType("t".repeat(2000));
    producer.send(results, message);
    assertMentions(assertThrows(TransactionRolledBackException.class, session::commit), "type");
    assertEquals(List.of("x"), stored("results", "all"));
    assertEquals(List.of("in"), stored("work", "ready"));
  }

  @Test
  void anAsynchronousSendThatItsTransactionCannotTakeThrows() throws Exception {
    enqueue("in");
    Session session = session(Session.SESSION_TRANSACTED);
    Message in = session.createConsumer(queue).receiveNoWait();
    MessageProducer producer = session.createProducer(session.createTopic("work"));
    Outcomes outcomes = new Outcomes();
    assertThrows(InvalidDestinationException.class, () -> producer.send(in, outcomes));
    session.rollback();
    assertEquals(List.of(), List.copyOf(outcomes.arrivals));
    assertEquals(List.of("in"), stored("work", "ready"));
  }

  @ParameterizedTest
  @ValueSource(ints = {Session.AUTO_ACKNOWLEDGE, Session.SESSION_TRANSACTED})
  void aReplyToARequesterThatHasGoneIsDropped(int mode) throws Exception {
    try (JMSContext requester = factory.createContext()) {
      requester.createProducer().setJMSReplyTo(requester.createTemporaryQueue()).send(queue, "?");
    }
    JMSContext server = closing(factory.createContext(mode));
    Destination replyTo = server.createConsumer(queue).receiveNoWait().getJMSReplyTo();
    server.createProducer().send(replyTo, "late").send(server.createQueue("results"), "done");
    if (server.getTransacted()) {
      server.commit();
    }
    assertEquals("1", value("SELECT count(*) FROM jmsq.stored_message"));
    assertEquals(List.of("done"), stored("results", "ready"));
  }

  @Test
  void asynchronousSendsShareCommitsAndOnlyABadOneFails() throws Exception {
    BlockingQueue<String> outcomes = new LinkedBlockingQueue<>();
    JMSContext context = context();
    JMSProducer producer =
        context
            .createProducer()
            .setAsync(
                new CompletionListener() {
                  @Override
                  public void onCompletion(Message message) {
                    outcomes.add(assertDoesNotThrow(message::getJMSMessageID));
                  }

                  @Override
                  public void onException(Message message, Exception error) {
                    outcomes.add("failed " + text(message));
                  }
                });
    java.sql.Connection blocker = transaction();
    sql(blocker, "LOCK jmsq.stored_message");
    for (int n = 0; n < 1000; n++) {
      producer.send(n == 500 ? context.createQueue("bad*name") : queue, Integer.toString(n));
    }
    assertEquals(List.of(), List.copyOf(outcomes));
    blocker.rollback();
    context.close();

    List<String> expected = sql("SELECT 'ID:' || id FROM jmsq.browse('work')");
    expected.add(500, "failed 500");
    assertEquals(expected, List.copyOf(outcomes));
    int commits =
        Integer.parseInt(value("SELECT count(DISTINCT producer_txid) FROM jmsq.browse('work')"));
    assertTrue(commits < 20, commits + " commits");
  }
}
