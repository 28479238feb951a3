package jmsq.bench;

import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import jmsq.JmsqConnectionFactory;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;

/**
 * Persistent messages sent and received a second: through the provider, through an embedded Artemis
 * with its journal synced and its client's defaults, and in plain JDBC. All go over loopback TCP.
 *
 * <p>The arguments are a JDBC URL, a directory and a port for Artemis, and the seconds for a
 * figure.
 */
public final class Benchmark {
  private interface Clients {
    Client connect(String queue, int batch) throws Exception;
  }

  private Benchmark() {}

  public static void main(String[] arguments) throws Exception {
    String url = arguments[0];
    String address = "tcp://127.0.0.1:" + arguments[2];
    double seconds = Double.parseDouble(arguments[3]);
    Configuration settings =
        new ConfigurationImpl()
            .setSecurityEnabled(false)
            .setPersistenceEnabled(true)
            .setJournalDatasync(true)
            .setJournalSyncTransactional(true)
            .setJournalSyncNonTransactional(true)
            .setMaxDiskUsage(-1)
            .addAcceptorConfiguration("tcp", address);
    settings.setBrokerInstance(new File(arguments[1]));
    EmbeddedActiveMQ broker = new EmbeddedActiveMQ().setConfiguration(settings).start();
    try (ActiveMQConnectionFactory artemis = new ActiveMQConnectionFactory(address)) {
      JmsqConnectionFactory jmsq = new JmsqConnectionFactory(url);
      List<Clients> contestants =
          List.of(
              (queue, batch) -> new JmsClient(jmsq, queue, batch),
              (queue, batch) -> new JmsClient(artemis, queue, batch),
              (queue, batch) -> new JdbcClient(url, queue, batch));
      System.out.println("Artemis's journal: " + settings.getJournalType());
      System.out.println("batch threads     jmsq  Artemis     JDBC  jmsq/Artemis  jmsq/JDBC");
      for (int batch : new int[] {100, 1}) {
        for (int threads : new int[] {8, 1}) {
          double[] rates = new double[contestants.size()];
          for (int i = 0; i < rates.length; i++) {
            rates[i] = measure(contestants.get(i), batch, threads, seconds);
          }
          System.out.printf(
              "%5d %7d %8.0f %8.0f %8.0f %12.2fx %9.2fx%n",
              batch,
              threads,
              rates[0],
              rates[1],
              rates[2],
              rates[0] / rates[1],
              rates[0] / rates[2]);
        }
      }
    } finally {
      broker.stop();
    }
  }

  private static double measure(Clients clients, int batch, int threads, double seconds)
      throws Exception {
    CyclicBarrier together = new CyclicBarrier(threads);
    ExecutorService pool = Executors.newFixedThreadPool(threads);
    try {
      List<Future<Double>> results = new ArrayList<>();
      for (int i = 0; i < threads; i++) {
        Client client = clients.connect("bench" + i, batch);
        results.add(
            pool.submit(
                () -> {
                  try {
                    together.await();
                    cyclesPerSecond(client, seconds * 0.75); // for the JIT compiler
                    return batch * cyclesPerSecond(client, seconds);
                  } finally {
                    client.close();
                  }
                }));
      }
      double total = 0;
      for (Future<Double> result : results) {
        total += result.get();
      }
      return total;
    } finally {
      pool.shutdownNow();
    }
  }

  private static double cyclesPerSecond(Client client, double seconds) throws Exception {
    long start = System.nanoTime();
    long cycles = 0;
    double elapsed;
    do {
      client.cycle();
      cycles++;
      elapsed = (System.nanoTime() - start) / 1e9;
    } while (elapsed < seconds);
    return cycles / elapsed;
  }
}
