package jmsq.spring;

import jakarta.jms.ConnectionFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnSingleCandidate;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;
import org.springframework.jms.annotation.EnableJms;
import org.springframework.jms.config.DefaultJmsListenerContainerFactory;
import org.springframework.jms.core.JmsOperations;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.support.converter.MessageConverter;

/**
 * Spring Boot 4 keeps its configuration of JMS in a starter. Without that an application would
 * start and consume nothing, so this makes the template and the containers with Boot's defaults.
 */
@AutoConfiguration(after = JmsqAutoConfiguration.class)
@ConditionalOnMissingClass({
  "org.springframework.boot.autoconfigure.jms.JmsAutoConfiguration",
  "org.springframework.boot.jms.autoconfigure.JmsAutoConfiguration"
})
@ConditionalOnClass({JmsTemplate.class, ConnectionFactory.class})
@ConditionalOnBean(name = "jmsqListenerEnlistment")
@ConditionalOnSingleCandidate(ConnectionFactory.class)
@EnableJms
public class BareJmsAutoConfiguration {
  BareJmsAutoConfiguration(Environment settings) {
    if (Binder.get(settings)
        .bind("spring.jms", Bindable.mapOf(String.class, Object.class))
        .isBound()) {
      throw new IllegalStateException(
          "The properties spring.jms.* need the dependency spring-boot-starter-jms. Add it.");
    }
  }

  @Bean
  @ConditionalOnMissingBean(JmsOperations.class)
  JmsTemplate jmsTemplate(ConnectionFactory factory, ObjectProvider<MessageConverter> converter) {
    JmsTemplate template = new JmsTemplate(factory);
    converter.ifUnique(template::setMessageConverter);
    return template;
  }

  @Bean
  @ConditionalOnMissingBean(name = "jmsListenerContainerFactory")
  DefaultJmsListenerContainerFactory jmsListenerContainerFactory(
      ConnectionFactory factory, ObjectProvider<MessageConverter> converter) {
    DefaultJmsListenerContainerFactory containers = new DefaultJmsListenerContainerFactory();
    containers.setConnectionFactory(factory);
    containers.setSessionTransacted(true);
    converter.ifUnique(containers::setMessageConverter);
    return containers;
  }
}
