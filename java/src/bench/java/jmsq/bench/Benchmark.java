package jmsq.bench;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import java.io.File;
import java.net.URI;
import java.util.List;
import java.util.Map;
import jmsq.JmsqConnectionFactory;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;

/**
 * Persistent messages a second through the provider, and through an embedded Artemis with its
 * journal synced. Both go over loopback TCP.
 *
 * <p>The two take turns, so that a change in the machine's speed falls on both. Each round prints a
 * line: the word "round", the case, and the two rates.
 *
 * <p>The arguments are a JDBC URL, a directory and a port for Artemis, the seconds for a figure,
 * which its rounds share, and the cases. A case is a workload's name, and perhaps "+relay".
 */
public final class Benchmark {
  private static final int ROUNDS = 15;
  private static final String RELAYED = "+relay";

  /** Without this setting, Artemis calls a CompletionListener before it has stored the message. */
  private static final String CONFIRMED = "?confirmationWindowSize=1048576";

  private interface Maker {
    Workload on(ConnectionFactory factory) throws JMSException;
  }

  private static final Map<String, Maker> WORKLOADS =
      Map.of(
          "100x1", factory -> new Transactions(factory, 100, 1),
          "100x8", factory -> new Transactions(factory, 100, 8),
          "1x1", factory -> new Transactions(factory, 1, 1),
          "1x8", factory -> new Transactions(factory, 1, 8),
          "async", Backlog::sends,
          "dups_ok", factory -> Backlog.listener(factory, Session.DUPS_OK_ACKNOWLEDGE),
          "auto", factory -> Backlog.listener(factory, Session.AUTO_ACKNOWLEDGE));

  private Benchmark() {}

  public static void main(String[] arguments) throws Exception {
    String url = arguments[0];
    int serverPort = URI.create(url.substring("jdbc:".length())).getPort();
    String relayedUrl = url.replace(":" + serverPort + "/", ":" + Relay.to(serverPort) + "/");
    int port = Integer.parseInt(arguments[2]);
    int relayedPort = Relay.to(port);
    double seconds = Double.parseDouble(arguments[3]);

    EmbeddedActiveMQ broker = startBroker(new File(arguments[1]), port);
    try {
      // Eight threads soon show the JIT compiler what is hot, and one leaves it a processor.
      for (String name : List.of("100x8", "dups_ok", "100x1")) {
        measure(name, url, port, seconds / 2);
      }
      for (String name : List.of(arguments).subList(4, arguments.length)) {
        double[][] rounds =
            name.endsWith(RELAYED)
                ? measure(name.replace(RELAYED, ""), relayedUrl, relayedPort, seconds)
                : measure(name, url, port, seconds);
        for (int round = 1; round <= ROUNDS; round++) {
          System.out.printf("round %s %s %s%n", name, rounds[round][0], rounds[round][1]);
        }
      }
    } finally {
      broker.stop();
    }
  }

  private static EmbeddedActiveMQ startBroker(File directory, int port) throws Exception {
    Configuration settings =
        new ConfigurationImpl()
            .setSecurityEnabled(false)
            .setPersistenceEnabled(true)
            .setJournalDatasync(true)
            .setJournalSyncTransactional(true)
            .setJournalSyncNonTransactional(true)
            .setMaxDiskUsage(-1)
            .addAcceptorConfiguration("tcp", "tcp://127.0.0.1:" + port);
    settings.setBrokerInstance(directory);
    return new EmbeddedActiveMQ().setConfiguration(settings).start();
  }

  /** Gives each round's two rates. One more round comes first, which is not to count. */
  private static double[][] measure(String name, String url, int port, double seconds)
      throws Exception {
    String address = "tcp://127.0.0.1:" + port + (name.equals("async") ? CONFIRMED : "");
    try (ActiveMQConnectionFactory artemis = new ActiveMQConnectionFactory(address)) {
      Maker maker = WORKLOADS.get(name);
      Workload[] sides = {maker.on(new JmsqConnectionFactory(url)), maker.on(artemis)};
      double[][] rounds = new double[ROUNDS + 1][sides.length];
      for (int round = 0; round <= ROUNDS; round++) {
        for (int turn = 0; turn < sides.length; turn++) {
          int next = (round + turn) % sides.length;
          rounds[round][next] = sides[next].takeTurn(seconds / ROUNDS);
        }
      }
      for (Workload side : sides) {
        side.close();
      }
      return rounds;
    }
  }
}
