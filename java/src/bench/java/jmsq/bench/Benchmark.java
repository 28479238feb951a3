package jmsq.bench;

import java.io.File;
import java.util.ArrayList;
import java.util.List;
import jmsq.JmsqConnectionFactory;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;

/**
 * Persistent messages sent and received a second: through the provider, through an embedded Artemis
 * with its journal synced and its client's defaults, and in plain JDBC. All go over loopback TCP.
 *
 * <p>The three take turns, so that a change in the machine's speed falls on them all. Each round
 * prints a line: the word "round", the batch size, the threads, and the three rates.
 *
 * <p>The arguments are a JDBC URL, a directory and a port for Artemis, and the seconds for a
 * figure, which its rounds share.
 */
public final class Benchmark {
  private static final int ROUNDS = 15;
  private static final double WARM_UP_SECONDS = 4;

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
      List<Client.Factory> contestants =
          List.of(
              (queue, batch) -> new JmsClient(jmsq, queue, batch),
              (queue, batch) -> new JmsClient(artemis, queue, batch),
              (queue, batch) -> new JdbcClient(url, queue, batch));
      warmUp(contestants);
      for (int batch : new int[] {100, 1}) {
        for (int threads : new int[] {1, 8}) {
          for (double[] rates : measure(contestants, batch, threads, seconds)) {
            System.out.printf(
                "round %s %s %s %s %s%n", batch, threads, rates[0], rates[1], rates[2]);
          }
        }
      }
    } finally {
      broker.stop();
    }
  }

  /** Eight threads soon show the JIT compiler what is hot, and one leaves it a processor. */
  private static void warmUp(List<Client.Factory> contestants) throws Exception {
    for (Client.Factory contestant : contestants) {
      for (int threads : new int[] {8, 1}) {
        Team team = new Team(contestant, 100, threads);
        try {
          team.messagesPerSecond(WARM_UP_SECONDS);
        } finally {
          team.close();
        }
      }
    }
  }

  /** Gives each round's rates. One more round comes first, and does not count. */
  private static List<double[]> measure(
      List<Client.Factory> contestants, int batch, int threads, double seconds) throws Exception {
    List<Team> teams = new ArrayList<>();
    try {
      for (Client.Factory contestant : contestants) {
        teams.add(new Team(contestant, batch, threads));
      }
      List<double[]> rounds = new ArrayList<>();
      for (int round = 0; round <= ROUNDS; round++) {
        double[] rates = new double[teams.size()];
        for (int turn = 0; turn < rates.length; turn++) {
          int next = (round + turn) % rates.length;
          rates[next] = teams.get(next).messagesPerSecond(seconds / ROUNDS);
        }
        rounds.add(rates);
      }
      return rounds.subList(1, rounds.size());
    } finally {
      for (Team team : teams) {
        team.close();
      }
    }
  }
}
