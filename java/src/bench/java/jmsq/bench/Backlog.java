package jmsq.bench;

import jakarta.jms.CompletionListener;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/**
 * Fills a queue, and empties it by a listener. One of the two is timed. Every provider gets the
 * same number of messages, so that the cost of starting weighs the same.
 */
final class Backlog implements Workload {
  private static final int MOST = 30_000; // which Artemis keeps without paging
  private static final int TRANSACTION = 1000;

  private final Connection connection;
  private final Queue queue;
  private final int mode;
  private final boolean timesSends;
  private final int usualRate;

  private Backlog(ConnectionFactory factory, int mode, boolean timesSends, int usualRate)
      throws JMSException {
    this.mode = mode;
    this.timesSends = timesSends;
    this.usualRate = usualRate;
    connection = factory.createConnection();
    queue = connection.createSession().createQueue("backlog");
    connection.start();
  }

  /** They are asynchronous, and the time runs until the last has been confirmed. */
  static Backlog sends(ConnectionFactory factory) throws JMSException {
    return new Backlog(factory, Session.DUPS_OK_ACKNOWLEDGE, true, 10_000);
  }

  /** Its time runs from making the session until that has closed. */
  static Backlog listener(ConnectionFactory factory, int mode) throws JMSException {
    return new Backlog(factory, mode, false, mode == Session.AUTO_ACKNOWLEDGE ? 2000 : 50_000);
  }

  @Override
  public double takeTurn(double seconds) throws Exception {
    int count = (int) Math.min(usualRate * seconds, MOST);
    long start = System.nanoTime();
    if (timesSends) {
      sendAsynchronously(count);
    } else {
      sendInTransactions(count);
    }
    long full = System.nanoTime();
    empty(count);
    return count * 1e9 / (timesSends ? full - start : System.nanoTime() - full);
  }

  private void sendInTransactions(int count) throws JMSException {
    try (Session session = connection.createSession(Session.SESSION_TRANSACTED)) {
      MessageProducer producer = session.createProducer(queue);
      for (int left = count - 1; left >= 0; left--) {
        producer.send(session.createTextMessage(BODY));
        if (left % TRANSACTION == 0) {
          session.commit();
        }
      }
    }
  }

  private void sendAsynchronously(int count) throws Exception {
    CountDownLatch unconfirmed = new CountDownLatch(count);
    CompletionListener confirmations =
        new CompletionListener() {
          @Override
          public void onCompletion(Message message) {
            unconfirmed.countDown();
          }

          @Override
          public void onException(Message message, Exception error) {
            error.printStackTrace();
          }
        };
    try (Session session = connection.createSession()) {
      MessageProducer producer = session.createProducer(queue);
      for (int i = 0; i < count; i++) {
        producer.send(session.createTextMessage(BODY), confirmations);
      }
      await(unconfirmed);
    }
  }

  private void empty(int count) throws Exception {
    CountDownLatch unseen = new CountDownLatch(count);
    try (Session session = connection.createSession(mode)) {
      session
          .createConsumer(queue)
          .setMessageListener(
              message -> {
                if (isIntact(message)) {
                  unseen.countDown();
                }
              });
      await(unseen);
    }
  }

  private static boolean isIntact(Message message) {
    try {
      return BODY.equals(message.getBody(String.class));
    } catch (JMSException e) {
      return false;
    }
  }

  private static void await(CountDownLatch left) throws InterruptedException {
    if (!left.await(1, TimeUnit.MINUTES)) {
      throw new IllegalStateException(left.getCount() + " messages are missing.");
    }
  }

  @Override
  public void close() throws JMSException {
    connection.close();
  }
}
