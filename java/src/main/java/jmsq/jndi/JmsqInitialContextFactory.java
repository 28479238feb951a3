package jmsq.jndi;

import jakarta.jms.InvalidDestinationException;
import java.util.HashMap;
import java.util.Hashtable;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.NamingException;
import javax.naming.spi.InitialContextFactory;
import jmsq.JmsqXAConnectionFactory;
import jmsq.message.JmsqDestination;

/**
 * A read-only JNDI context, made from the environment or from jndi.properties.
 *
 * <pre>
 * java.naming.factory.initial = jmsq.jndi.JmsqInitialContextFactory
 * connectionFactory.ConnectionFactory = jdbc:postgresql://localhost/shop?user=app
 * clientID.ConnectionFactory = billing
 * queue.jms/Orders = orders
 * topic.jms/Prices = prices
 * </pre>
 */
public final class JmsqInitialContextFactory implements InitialContextFactory {
  /** The names under which programs for other providers expect to find a factory. */
  private static final List<String> ALIASES =
      List.of(
          "QueueConnectionFactory",
          "TopicConnectionFactory",
          "XAConnectionFactory",
          "jms/__defaultConnectionFactory",
          "java:comp/DefaultJMSConnectionFactory");

  @Override
  public Context getInitialContext(Hashtable<?, ?> environment) throws NamingException {
    Map<String, String> settings = new HashMap<>();
    if (environment != null) {
      environment.forEach((key, value) -> settings.put(key.toString(), text(key, value)));
    }
    String url = settings.get(Context.PROVIDER_URL);
    if (url != null && url.startsWith("jdbc:")) {
      settings.putIfAbsent("connectionFactory.ConnectionFactory", url);
    }
    Map<String, Object> bindings = new TreeMap<>();
    for (Map.Entry<String, String> setting : settings.entrySet()) {
      String[] kindAndName = setting.getKey().split("\\.", 2);
      try {
        Object bound =
            kindAndName.length == 2
                ? create(kindAndName[0], kindAndName[1], setting.getValue(), settings)
                : null;
        if (bound != null && bindings.put(kindAndName[1], bound) != null) {
          throw new ConfigurationException("The name \"" + kindAndName[1] + "\" is defined twice.");
        }
      } catch (InvalidDestinationException | IllegalArgumentException e) {
        throw new ConfigurationException(setting.getKey() + ": " + e.getMessage());
      }
    }
    if (bindings.containsKey("ConnectionFactory")) {
      ALIASES.forEach(alias -> bindings.putIfAbsent(alias, bindings.get("ConnectionFactory")));
    }
    return new ReadOnlyContext(bindings, environment == null ? new Hashtable<>() : environment);
  }

  /** A password may be a char[], and its spaces count. */
  private static String text(Object key, Object value) {
    String text = value instanceof char[] characters ? new String(characters) : value.toString();
    return key.equals(Context.SECURITY_CREDENTIALS) ? text : text.strip();
  }

  private static Object create(String kind, String name, String value, Map<String, String> settings)
      throws InvalidDestinationException {
    return switch (kind.toLowerCase(Locale.ROOT)) {
      case "queue" -> JmsqDestination.named(value, false);
      case "topic" -> JmsqDestination.named(value, true);
      case "connectionfactory" -> {
        JmsqXAConnectionFactory factory = new JmsqXAConnectionFactory(value);
        factory.setClientID(settings.get("clientID." + name));
        factory.setUser(settings.get(Context.SECURITY_PRINCIPAL));
        factory.setPassword(settings.get(Context.SECURITY_CREDENTIALS));
        yield factory;
      }
      default -> null;
    };
  }
}
