package example.ownmanager;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import jmsq.NarayanaTest;
import jmsq.ServerTest;
import org.junit.jupiter.api.Test;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.transaction.jta.JtaTransactionManager;

/** A JTA manager that comes with no starter enlists no session. That must lose no message. */
class OwnManagerTest extends ServerTest {
  private static final BlockingQueue<Integer> DELIVERIES = new LinkedBlockingQueue<>();

  @EnableAutoConfiguration
  static class Application {
    @Bean
    JtaTransactionManager transactionManager() {
      return new JtaTransactionManager(NarayanaTest.narayana());
    }

    @JmsListener(destination = "work")
    void failOnce(@Header("JMSXDeliveryCount") int count) {
      DELIVERIES.add(count);
      if (count == 1) {
        throw new IllegalStateException("not yet");
      }
    }
  }

  @Test
  void aFailingListenerGetsItsMessageAgain() throws Exception {
    closing(SpringApplication.run(Application.class, "--spring.datasource.url=" + url()));
    enqueue("pay");
    assertEquals(List.of(1, 2), List.of(next(DELIVERIES), next(DELIVERIES)));
    await("the acknowledgement", () -> stored("work", "all").isEmpty());
  }
}
