package jmsq;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionConsumer;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.ServerSession;
import jakarta.jms.ServerSessionPool;
import jakarta.jms.Session;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.LinkedBlockingQueue;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.junit.jupiter.api.Test;

/** The part of the standard on which an application server builds message-driven beans. */
class ConnectionConsumerTest extends ServerTest {
  /** Runs each session on a thread of its own. */
  private static final class Pool implements ServerSessionPool {
    private final BlockingQueue<Session> free = new LinkedBlockingQueue<>();

    @Override
    public ServerSession getServerSession() {
      Session session = assertDoesNotThrow(free::take);
      return new ServerSession() {
        @Override
        public Session getSession() {
          return session;
        }

        @Override
        public void start() {
          inBackground(
              () -> {
                session.run();
                return free.add(session);
              });
        }
      };
    }
  }

  @Test
  void sessionsWorkSideBySideAndAGroupStaysInOrder() throws Exception {
    Connection connection = started();
    Pool pool = new Pool();
    CyclicBarrier together = new CyclicBarrier(3);
    BlockingQueue<String> got = new LinkedBlockingQueue<>();
    for (int i = 0; i < 3; i++) {
      Session session = connection.createSession();
      session.setMessageListener(
          message -> {
            if (text(message).equals("meet")) {
              assertDoesNotThrow(() -> together.await());
            }
            got.add(text(message));
          });
      pool.free.add(session);
    }
    ConnectionConsumer consumer = connection.createConnectionConsumer(queue, "a IS NULL", pool, 10);
    assertSame(pool, consumer.getServerSessionPool());
    enqueue("meet", "meet", "meet");
    await("all three", () -> got.size() == 3);
    got.clear();
    sql("SELECT jmsq.send('work', n, group_id => 'g') FROM generate_series(1, 20) n");
    for (int n = 1; n <= 20; n++) {
      assertEquals(Integer.toString(n), next(got));
    }
    await("the acknowledgements", () -> stored("work", "all").isEmpty());
    consumer.close();
    enqueue("left");
    connection.close();
    assertEquals(List.of("left"), stored("work", "ready"));
  }

  @Test
  void aSessionThatCannotBeStartedKeepsNoMessage() throws Exception {
    Connection connection = started();
    BlockingQueue<JMSException> errors = new LinkedBlockingQueue<>();
    connection.setExceptionListener(errors::add);
    Session session = connection.createSession();
    session.setMessageListener(message -> {});
    ServerSession refusing =
        new ServerSession() {
          @Override
          public Session getSession() {
            return session;
          }

          @Override
          public void start() throws JMSException {
            throw new JMSException("no thread");
          }
        };
    enqueue("pay");
    ConnectionConsumer consumer =
        connection.createConnectionConsumer(queue, null, () -> refusing, 1);
    assertMentions(next(errors), "no thread");
    consumer.close();
    Message message = context().createConsumer(queue).receive(LONG_MS);
    assertEquals("pay", text(message));
    assertEquals(1, message.getIntProperty("JMSXDeliveryCount"));
  }

  @Test
  void aBranchThatWasRolledBackUnendedDoesNotTakeTheNextMessage() throws Exception {
    XAConnection connection = closing(new JmsqXAConnectionFactory(url()).createXAConnection());
    XASession session = connection.createXASession();
    XAResource resource = session.getXAResource();
    BlockingQueue<Integer> deliveries = new LinkedBlockingQueue<>();
    session.setMessageListener(
        message ->
            assertDoesNotThrow(
                () -> {
                  int count = message.getIntProperty("JMSXDeliveryCount");
                  Xid xid = new XaTest.Id();
                  resource.start(xid, XAResource.TMNOFLAGS);
                  if (count == 1) {
                    resource.rollback(xid);
                  } else {
                    resource.end(xid, XAResource.TMSUCCESS);
                    resource.commit(xid, true);
                  }
                  deliveries.add(count);
                }));
    Pool pool = new Pool();
    pool.free.add(session);
    connection.createConnectionConsumer(queue, null, pool, 1);
    connection.start();
    enqueue("pay");
    assertEquals(List.of(1, 2), List.of(next(deliveries), next(deliveries)));
    assertEquals(List.of(), stored("work", "all"));
  }

  @Test
  void aBranchThatTheListenerBeginsHasTheMessage() throws Exception {
    XAConnection connection = closing(new JmsqXAConnectionFactory(url()).createXAConnection());
    XASession session = connection.createXASession();
    XAResource resource = session.getXAResource();
    BlockingQueue<Integer> deliveries = new LinkedBlockingQueue<>();
    session.setMessageListener(
        message ->
            assertDoesNotThrow(
                () -> {
                  int count = message.getIntProperty("JMSXDeliveryCount");
                  if (count > 1) { // the first time, the server fails before it can begin one
                    Xid xid = new XaTest.Id();
                    resource.start(xid, XAResource.TMNOFLAGS);
                    session.createProducer(queue).send(message);
                    resource.end(xid, XAResource.TMSUCCESS);
                    if (count == 2) {
                      resource.rollback(xid);
                    } else {
                      resource.commit(xid, true);
                    }
                  }
                  deliveries.add(count);
                }));
    Pool pool = new Pool();
    pool.free.add(session);
    connection.createSharedDurableConnectionConsumer(topic, "beans", null, pool, 1);
    connection.start();
    sql("SELECT jmsq.publish('news', 'pay')");
    assertEquals(List.of(1, 2, 3), List.of(next(deliveries), next(deliveries), next(deliveries)));
    assertEquals(List.of("pay"), stored("work", "all"));
    assertEquals(List.of(), stored("beans", "all"));
  }
}
