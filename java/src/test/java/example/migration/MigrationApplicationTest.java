package example.migration;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.zaxxer.hikari.HikariDataSource;
import com.zaxxer.hikari.metrics.IMetricsTracker;
import jakarta.jms.JMSContext;
import jakarta.jms.Message;
import jakarta.jms.Session;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import jmsq.EmbeddedArtemis;
import jmsq.JmsqConnectionFactory;
import jmsq.ServerTest;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;
import org.apache.activemq.artemis.jms.client.ActiveMQMessage;
import org.junit.jupiter.api.Test;
import org.springframework.boot.SpringApplication;
import org.springframework.context.ConfigurableApplicationContext;

/** Two providers in one application, and the pool that jmsq's consumers get. */
class MigrationApplicationTest extends ServerTest {
  private ConfigurableApplicationContext start(String url, String user, String password)
      throws Exception {
    closing(new EmbeddedArtemis(10));
    return closing(
        SpringApplication.run(
            MigrationApplication.class,
            "--spring.datasource.url=" + url.replaceAll("(user|password)=[^&]*&", ""),
            "--spring.datasource.username=" + user,
            "--spring.datasource.password=" + password,
            "--broker.url=" + EmbeddedArtemis.URL,
            "--jmsq.prefetch=0",
            "--spring.main.banner-mode=off"));
  }

  @Test
  void aBacklogIsCopiedAndConsumersFollowThePoolsPasswordAndMetrics() throws Exception {
    sql("DROP ROLE IF EXISTS mover");
    sql("CREATE ROLE mover LOGIN PASSWORD 'old'; SELECT jmsq.grant('#', 'mover', 'all')");
    ConfigurableApplicationContext spring = start(url(), "mover", "old");
    try (ActiveMQConnectionFactory artemis = new ActiveMQConnectionFactory(EmbeddedArtemis.URL);
        JMSContext context = artemis.createContext()) {
      Message message = context.createTextMessage("lamp");
      ((ActiveMQMessage) message)
          .getCoreMessage()
          .putBytesProperty("_AMQ_DUPL_ID", "key".getBytes(StandardCharsets.UTF_8));
      context.createProducer().send(context.createQueue("orders"), message);
    }
    await("the copy", () -> stored("orders", "ready").equals(List.of("lamp")));

    Set<String> measured = ConcurrentHashMap.newKeySet();
    HikariDataSource pool = spring.getBean(HikariDataSource.class);
    pool.setMetricsTrackerFactory(
        (name, statistics) -> {
          measured.add(name);
          return new IMetricsTracker() {};
        });
    sql("ALTER ROLE mover PASSWORD 'new'");
    pool.getHikariConfigMXBean().setPassword("new");
    JmsqConnectionFactory own = spring.getBean(JmsqConnectionFactory.class);
    assertEquals(0, own.getPrefetch());
    enqueueNumbers(5);
    for (int i = 0; i < 5; i++) { // each holds a connection, which is more than the pool had
      assertNotNull(
          closing(own.createContext(Session.CLIENT_ACKNOWLEDGE))
              .createConsumer(queue)
              .receiveNoWait());
    }
    assertTrue(measured.contains("jmsq-consumers"), measured::toString);
  }
}
