package example.migration;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.Message;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.config.DefaultJmsListenerContainerFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.stereotype.Component;

/** An application in the middle of a move. jmsq is its provider, and it still drains the broker. */
@SpringBootApplication
public class MigrationApplication {
  @Bean(defaultCandidate = false)
  ActiveMQConnectionFactory artemis(@Value("${broker.url}") String url) {
    return new ActiveMQConnectionFactory(url);
  }

  @Bean
  DefaultJmsListenerContainerFactory onArtemis(@Qualifier("artemis") ConnectionFactory artemis) {
    var containers = new DefaultJmsListenerContainerFactory();
    containers.setConnectionFactory(artemis);
    containers.setSessionTransacted(true);
    return containers;
  }

  /** Moves what is left on the broker to jmsq. */
  @Component
  record Copier(JmsTemplate jms) {
    @JmsListener(destination = "orders", containerFactory = "onArtemis")
    void copy(Message message) {
      jms.send("orders", session -> message);
    }
  }
}
