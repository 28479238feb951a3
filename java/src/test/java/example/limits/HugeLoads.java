package example.limits;

import jakarta.jms.CompletionListener;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import java.util.Enumeration;
import java.util.concurrent.atomic.AtomicInteger;
import jmsq.JmsqConnectionFactory;

/** Moves several times as much as test_java.py lets its heap hold, and prints what it counted. */
public final class HugeLoads {
  private static final Queue QUEUE = () -> "huge";
  private static final String SMALL = "s".repeat(3000);
  private static final String LARGE = "L".repeat(500_000);

  private HugeLoads() {}

  public static void main(String[] arguments) throws JMSException {
    JmsqConnectionFactory factory = new JmsqConnectionFactory(arguments[0]);
    try (JMSContext context = factory.createContext(JMSContext.SESSION_TRANSACTED)) {
      JMSProducer producer = context.createProducer();
      for (int i = 0; i < 40_000; i++) {
        producer.send(QUEUE, i + SMALL);
      }
      context.commit();
    }
    System.out.println("confirmed " + sendAsynchronously(factory));

    // The small ones make the consumer take as many ahead as it ever will.
    try (JMSContext context = factory.createContext(JMSContext.SESSION_TRANSACTED)) {
      int browsed = 0;
      for (Enumeration<?> all = context.createBrowser(QUEUE).getEnumeration();
          all.hasMoreElements();
          all.nextElement()) {
        browsed++;
      }
      JMSConsumer consumer = context.createConsumer(QUEUE);
      int received = 0;
      while (consumer.receiveNoWait() != null) {
        received++;
      }
      context.commit();
      System.out.println("browsed " + browsed + ", received " + received);
    }
  }

  private static int sendAsynchronously(JmsqConnectionFactory factory) {
    AtomicInteger confirmed = new AtomicInteger();
    CompletionListener counter =
        new CompletionListener() {
          @Override
          public void onCompletion(Message message) {
            confirmed.incrementAndGet();
          }

          @Override
          public void onException(Message message, Exception error) {
            error.printStackTrace();
          }
        };
    try (JMSContext context = factory.createContext()) {
      for (int i = 0; i < 250; i++) {
        context.createProducer().setAsync(counter).send(QUEUE, i + LARGE);
      }
    }
    return confirmed.get();
  }
}
