package jmsq;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.CompletionListener;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.DeliveryMode;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSProducer;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageFormatRuntimeException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.QueueConnection;
import jakarta.jms.QueueRequestor;
import jakarta.jms.QueueSession;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TransactionRolledBackException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NameNotFoundException;
import javax.naming.OperationNotSupportedException;
import org.junit.jupiter.api.Test;

/** Sending to queues and receiving from them, in each session mode. */
class QueueTest extends ServerTest {
  @Test
  void aReceiveTimesOutOrIsWokenByASend() throws Exception {
    JMSConsumer consumer = context().createConsumer(queue);
    assertNull(consumer.receive(20));
    Future<String> waiting = inBackground(() -> consumer.receiveBody(String.class));
    await("the listening connection", () -> backends("query LIKE '%jmsq.listen%'") == 1);
    context().createProducer().send(queue, "hello");
    assertEquals("hello", waiting.get(10, TimeUnit.SECONDS)); // sooner than the heartbeat
    assertEquals(List.of(), stored("work", "all"));
  }

  @Test
  void theSenderAndTheReceiverSeeTheSameHeaders() throws Exception {
    JMSContext context = context();
    Message sent = context.createMessage();
    context
        .createProducer()
        .setPriority(7)
        .setTimeToLive(600_000)
        .setDeliveryDelay(30)
        .setDeliveryMode(DeliveryMode.NON_PERSISTENT)
        .setJMSType("kind")
        .setJMSReplyTo(topic)
        .send(queue, sent);
    Message got = context.createConsumer(queue).receive(LONG_MS);
    assertEquals(sent.getJMSMessageID(), got.getJMSMessageID());
    for (Message message : List.of(sent, got)) {
      assertEquals(sent.getJMSTimestamp() + 600_000, message.getJMSExpiration());
      assertEquals(sent.getJMSTimestamp() + 30, message.getJMSDeliveryTime());
      assertEquals(7, message.getJMSPriority());
      assertEquals(DeliveryMode.NON_PERSISTENT, message.getJMSDeliveryMode());
      assertEquals("kind", message.getJMSType());
    }
    assertEquals(context.createTopic("news"), got.getJMSReplyTo());
    assertEquals(context.createQueue("work"), got.getJMSDestination());
  }

  @Test
  void priorityExpiryAndSelectorsChooseTheMessage() throws Exception {
    JMSContext context = context();
    context.createProducer().setTimeToLive(Long.MAX_VALUE).send(queue, "plain");
    context.createProducer().setProperty("content-type", "csv").send(queue, "chosen");
    context.createProducer().setPriority(9).send(queue, "urgent");
    context.createProducer().setPriority(9).setTimeToLive(1).send(queue, "stale");
    await("the expiry", () -> stored("work", "ready").size() == 3);
    assertEquals(
        "chosen", text(context.createConsumer(queue, "`content-type` = 'csv'").receiveNoWait()));
    JMSConsumer consumer = context.createConsumer(queue);
    assertEquals("urgent", text(consumer.receiveNoWait()));
    assertEquals("plain", text(consumer.receiveNoWait()));
    assertNull(consumer.receiveNoWait());
  }

  @Test
  void recoverRedeliversWhatTheClientHasNotAcknowledged() throws Exception {
    enqueue("a", "b", "c");
    Session session = session(Session.CLIENT_ACKNOWLEDGE);
    MessageConsumer consumer = session.createConsumer(queue);
    consumer.receiveNoWait().acknowledge();
    assertFalse(consumer.receiveNoWait().getJMSRedelivered());
    assertEquals(List.of("b"), stored("work", "in_flight"));
    assertEquals(0, backends("xact_start IS NOT NULL"));
    session.recover();
    Message again = consumer.receiveNoWait();
    assertEquals("b", text(again));
    assertTrue(again.getJMSRedelivered());
    assertEquals(2, again.getIntProperty("JMSXDeliveryCount"));
    session.close();
    assertThrows(IllegalStateException.class, again::acknowledge);
    assertEquals(List.of("b", "c"), stored("work", "ready"));
  }

  @Test
  void aTransactedSessionCommitsOrRollsBackBothWays() throws Exception {
    enqueue("in");
    Session session = session(Session.SESSION_TRANSACTED);
    MessageConsumer consumer = session.createConsumer(queue);
    MessageProducer producer = session.createProducer(queue);
    producer.send(session.createTextMessage("dropped"));
    assertEquals("in", text(consumer.receiveNoWait()));
    assertNull(consumer.receiveNoWait(), "it got its own uncommitted send");
    session.rollback();
    assertTrue(consumer.receiveNoWait().getJMSRedelivered());
    producer.send(session.createTextMessage("out"));
    session.commit();
    assertEquals(List.of("out"), stored("work", "all"));
  }

  @Test
  void aCommitWithAMessageThatWasReclaimedSendsNothing() throws Exception {
    enqueue("lost", "kept");
    Session session = session(Session.SESSION_TRANSACTED);
    MessageConsumer consumer = session.createConsumer(queue);
    Message lost = consumer.receiveNoWait();
    consumer.receiveNoWait();
    session.createProducer(session.createQueue("results")).send(lost);
    sql(
        "SELECT jmsq.reclaim('work', 'JMSMessageID = ''ID:' || min(id) || '''') FROM jmsq.browse('work', state => 'all')");
    assertThrows(TransactionRolledBackException.class, session::commit);
    assertEquals(List.of(), stored("results", "all"));
    assertEquals(List.of("lost", "kept"), stored("work", "ready"));
  }

  @Test
  void aFailedSendNeverLetsPartOfATransactionCommit() throws Exception {
    sql("SELECT jmsq.configure('work', max_length => 1)");
    Session session = session(Session.SESSION_TRANSACTED);
    MessageProducer producer = session.createProducer(queue);
    Message message = session.createTextMessage("x");
    producer.send(message);
    assertThrows(ResourceAllocationException.class, () -> producer.send(message));
    assertThrows(TransactionRolledBackException.class, () -> producer.send(message));
    assertThrows(TransactionRolledBackException.class, session::commit);
    assertEquals(List.of(), stored("work", "all"));
    producer.send(message);
    session.commit();
    assertEquals(List.of("x"), stored("work", "all"));
  }

  @Test
  void receiveBodyOfTheWrongTypeLeavesTheMessageUnmarked() throws Exception {
    enqueue("text");
    JMSConsumer consumer = context().createConsumer(queue);
    assertThrows(MessageFormatRuntimeException.class, () -> consumer.receiveBodyNoWait(Map.class));
    assertFalse(consumer.receiveNoWait().getJMSRedelivered());
  }

  @Test
  void aBrowserListsALongQueueAndTakesNothing() throws Exception {
    enqueueNumbers(1100);
    List<String> listed = new ArrayList<>();
    for (Enumeration<?> all = context().createBrowser(queue).getEnumeration();
        all.hasMoreElements(); ) {
      listed.add(text((Message) all.nextElement()));
    }
    assertEquals(IntStream.rangeClosed(1, 1100).mapToObj(Integer::toString).toList(), listed);
    assertEquals(listed, stored("work", "ready"));
  }

  @Test
  void aRequestorGetsItsReplyOnATemporaryQueue() throws Exception {
    JMSContext server = context();
    server
        .createConsumer(queue)
        .setMessageListener(
            request ->
                server
                    .createProducer()
                    .send(assertDoesNotThrow(request::getJMSReplyTo), text(request) + "!"));
    QueueConnection connection = closing(factory.createQueueConnection());
    connection.start();
    QueueSession session = connection.createQueueSession(false, Session.AUTO_ACKNOWLEDGE);
    QueueRequestor requestor = new QueueRequestor(session, queue);
    for (int i = 0; i < 30; i++) {
      assertEquals(i + "!", text(requestor.request(session.createTextMessage("" + i))));
    }
    requestor.close();
    assertEquals(List.of(), sql("SELECT name FROM jmsq.destinations WHERE temporary"));
  }

  @Test
  void aTemporaryQueueBelongsToItsConnection() throws Exception {
    JMSContext owner = context();
    JMSContext other = context();
    TemporaryQueue temporary = owner.createTemporaryQueue();
    assertThrows(InvalidDestinationRuntimeException.class, () -> other.createConsumer(temporary));
    JMSConsumer consumer =
        closing(owner.createContext(Session.AUTO_ACKNOWLEDGE)).createConsumer(temporary);
    other.createProducer().send(temporary, "hi");
    assertEquals("hi", text(consumer.receiveNoWait()));
    assertThrows(IllegalStateException.class, temporary::delete);
    consumer.close();
    temporary.delete();
    assertThrows(
        InvalidDestinationRuntimeException.class,
        () -> other.createProducer().send(temporary, "late"));
  }

  @Test
  void asynchronousSendsKeepTheirOrderAndReportFailure() throws Exception {
    BlockingQueue<String> outcomes = new LinkedBlockingQueue<>();
    JMSContext context = context();
    JMSProducer producer =
        context
            .createProducer()
            .setAsync(
                new CompletionListener() {
                  @Override
                  public void onCompletion(Message message) {
                    outcomes.add(text(message));
                  }

                  @Override
                  public void onException(Message message, Exception error) {
                    outcomes.add(error.getClass().getSimpleName());
                  }
                });
    producer.send(queue, "a").send(context.createQueue("bad*name"), "b").send(queue, "c");
    context.createProducer().send(queue, "d");
    assertEquals(List.of("a", "InvalidDestinationException", "c"), List.copyOf(outcomes));
    assertEquals(List.of("a", "c", "d"), stored("work", "ready"));
  }

  @Test
  void jndiGivesFactoriesAndDestinations() throws Exception {
    Context names =
        new InitialContext(
            new Hashtable<>(
                Map.of(
                    Context.INITIAL_CONTEXT_FACTORY,
                    "jmsq.jndi.JmsqInitialContextFactory",
                    "connectionFactory.jms/Factory",
                    url(),
                    "clientID.jms/Factory",
                    "billing",
                    "queue.jms/Work",
                    "work ",
                    "topic.News",
                    "news")));
    JMSContext context = closing(((ConnectionFactory) names.lookup("jms/Factory")).createContext());
    context.createProducer().send((Queue) names.lookup("jms/Work"), "found");
    assertEquals(List.of("found"), stored("work", "ready"));
    assertEquals("billing", context.getClientID());
    assertEquals(names.lookup("dynamicTopics/news"), names.lookup("News"));
    assertEquals(3, Collections.list(names.list("")).size());
    assertThrows(NameNotFoundException.class, () -> names.lookup("jms/Nothing"));
    assertThrows(OperationNotSupportedException.class, () -> names.bind("x", "y"));
  }
}
