package jmsq.jndi;

import jakarta.jms.InvalidDestinationException;
import java.util.Collections;
import java.util.HashMap;
import java.util.Hashtable;
import java.util.Map;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.Name;
import javax.naming.RefAddr;
import javax.naming.Reference;
import javax.naming.StringRefAddr;
import javax.naming.spi.ObjectFactory;
import jmsq.JmsqConnectionFactory;
import jmsq.JmsqXAConnectionFactory;
import jmsq.message.JmsqDestination;

/**
 * Makes a factory or destination from the reference that a directory has stored for it, or that a
 * server's configuration describes. The addresses are a factory's bean properties, or one named
 * "queue" or "topic". Others, which servers add, are ignored.
 */
public final class JmsqObjectFactory implements ObjectFactory {
  /** Leaves out the properties that are null. */
  public static Reference referenceTo(Object object, Map<String, String> properties) {
    Reference reference =
        new Reference(object.getClass().getName(), JmsqObjectFactory.class.getName(), null);
    properties.forEach(
        (name, value) -> {
          if (value != null) {
            reference.add(new StringRefAddr(name, value));
          }
        });
    return reference;
  }

  @Override
  public Object getObjectInstance(Object stored, Name name, Context context, Hashtable<?, ?> env)
      throws ConfigurationException {
    if (!(stored instanceof Reference reference)) {
      return null;
    }
    Map<String, String> properties = new HashMap<>();
    for (RefAddr address : Collections.list(reference.getAll())) {
      if (address.getContent() instanceof String value) {
        properties.put(address.getType(), value);
      }
    }
    try {
      for (String kind : new String[] {"queue", "topic"}) {
        if (properties.containsKey(kind)) {
          return JmsqDestination.named(properties.get(kind), kind.equals("topic"));
        }
      }
      return factory(reference.getClassName().contains("XA"), properties);
    } catch (InvalidDestinationException | IllegalArgumentException e) {
      throw new ConfigurationException(name + ": " + e.getMessage());
    }
  }

  private static JmsqConnectionFactory factory(boolean xa, Map<String, String> properties) {
    JmsqConnectionFactory factory =
        xa ? new JmsqXAConnectionFactory() : new JmsqConnectionFactory();
    factory.setUrl(properties.get("url"));
    factory.setUser(properties.get("user"));
    factory.setPassword(properties.get("password"));
    factory.setClientID(properties.get("clientID"));
    factory.setAllowedClasses(properties.get("allowedClasses"));
    if (properties.containsKey("prefetch")) {
      factory.setPrefetch(Integer.parseInt(properties.get("prefetch").strip()));
    }
    if (properties.containsKey("silenceLimitMs")) {
      factory.setSilenceLimitMs(Integer.parseInt(properties.get("silenceLimitMs").strip()));
    }
    return factory;
  }
}
