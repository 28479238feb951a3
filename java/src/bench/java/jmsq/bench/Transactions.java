package jmsq.bench;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/**
 * Threads that each have a connection and a queue, and send a batch and receive it in turns. A
 * batch of more than one is a transaction each way.
 */
final class Transactions implements Workload {
  private final List<Client> clients = new ArrayList<>();
  private final ExecutorService pool;
  private final int batch;

  Transactions(ConnectionFactory factory, int batch, int threads) throws JMSException {
    this.batch = batch;
    for (int i = 0; i < threads; i++) {
      clients.add(new Client(factory.createConnection(), "bench" + i));
    }
    pool = Executors.newFixedThreadPool(threads);
  }

  /** Its time runs until the last thread has finished its last cycle. */
  @Override
  public double takeTurn(double seconds) throws Exception {
    cycleUntil(System.nanoTime()); // a pool may have closed connections since the last turn
    long start = System.nanoTime();
    long cycles = cycleUntil(start + (long) (seconds * 1e9));
    return batch * cycles * 1e9 / (System.nanoTime() - start);
  }

  /** Has every thread run at least one cycle, and gives the number that they ran in all. */
  private long cycleUntil(long deadline) throws Exception {
    List<Callable<Long>> tasks = new ArrayList<>();
    for (Client client : clients) {
      tasks.add(
          () -> {
            long cycles = 0;
            do {
              client.cycle();
              cycles++;
            } while (System.nanoTime() - deadline < 0);
            return cycles;
          });
    }
    long total = 0;
    for (Future<Long> cycles : pool.invokeAll(tasks)) {
      total += cycles.get();
    }
    return total;
  }

  @Override
  public void close() throws JMSException {
    pool.shutdownNow();
    for (Client client : clients) {
      client.connection.close();
    }
  }

  private final class Client {
    private final Connection connection;
    private final Session session;
    private final MessageProducer producer;
    private final MessageConsumer consumer;

    Client(Connection connection, String queue) throws JMSException {
      this.connection = connection;
      session = connection.createSession(batch > 1, Session.AUTO_ACKNOWLEDGE);
      producer = session.createProducer(session.createQueue(queue));
      consumer = session.createConsumer(session.createQueue(queue));
      connection.start();
    }

    void cycle() throws JMSException {
      for (int i = 0; i < batch; i++) {
        producer.send(session.createTextMessage(BODY));
      }
      commit();
      for (int i = 0; i < batch; i++) {
        if (!consumer.receive().getBody(String.class).equals(BODY)) {
          throw new JMSException("A body has changed.");
        }
      }
      commit();
    }

    private void commit() throws JMSException {
      if (batch > 1) {
        session.commit();
      }
    }
  }
}
