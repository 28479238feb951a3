package jmsq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.sql.SQLException;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NamingException;
import javax.naming.Referenceable;
import javax.naming.spi.NamingManager;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Factories as directories and application servers handle them. */
class LookupTest extends ServerTest {
  @BeforeEach
  void makeRole() throws SQLException {
    if (sql("SELECT 1 FROM pg_roles WHERE rolname = 'porter'").isEmpty()) {
      sql("CREATE ROLE porter LOGIN PASSWORD ' open sesame'");
    }
    sql("SELECT jmsq.grant('work', 'porter', 'send')");
  }

  private void assertSendsAsPorter(Object found) throws SQLException {
    closing(((ConnectionFactory) found).createContext()).createProducer().send(queue, "x");
    assertEquals(List.of("porter"), sql("SELECT user_id FROM jmsq.receive('work')"));
  }

  private static Object throughReference(Object object) throws Exception {
    return NamingManager.getObjectInstance(
        ((Referenceable) object).getReference(), null, null, null);
  }

  private static Object throughBytes(Object object) throws Exception {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(object);
    }
    return new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
  }

  @Test
  void jndiLogsInAsItsPrincipal() throws Exception {
    Context names =
        new InitialContext(
            new Hashtable<>(
                Map.of(
                    Context.INITIAL_CONTEXT_FACTORY,
                    "jmsq.jndi.JmsqInitialContextFactory",
                    Context.PROVIDER_URL,
                    url(),
                    Context.SECURITY_PRINCIPAL,
                    "porter",
                    Context.SECURITY_CREDENTIALS,
                    " open sesame".toCharArray())));
    assertSendsAsPorter(names.lookup("ConnectionFactory"));
    assertSendsAsPorter(names.lookup("jms/__defaultConnectionFactory"));
    assertInstanceOf(JmsqXAConnectionFactory.class, names.lookup("XAConnectionFactory"));
  }

  @ParameterizedTest
  @ValueSource(classes = {JmsqConnectionFactory.class, JmsqXAConnectionFactory.class})
  void aFactoryIsABeanThatCanBeStored(Class<? extends JmsqConnectionFactory> kind)
      throws Exception {
    JmsqConnectionFactory bean = kind.getConstructor().newInstance();
    assertMentions(assertThrows(JMSException.class, bean::createConnection), "setUrl");
    bean.setUrl(url());
    bean.setUser("porter");
    bean.setPassword(" open sesame");
    bean.setPrefetch(7);
    for (Object copy : List.of(bean, throughReference(bean), throughBytes(bean))) {
      assertEquals(7, kind.cast(copy).getPrefetch());
      assertSendsAsPorter(copy);
    }
    assertThrows(IllegalStateException.class, () -> bean.setUrl(urlOf("other")));
  }

  @Test
  void aDestinationCanBeStoredAndAFactoryOnADataSourceSaysThatItCannot() throws Exception {
    JMSContext context = context();
    for (Destination destination : List.of(context.createQueue("q"), context.createTopic("t"))) {
      assertEquals(destination, throughReference(destination));
    }
    assertMentions(
        assertThrows(NamingException.class, new JmsqConnectionFactory(pool(1))::getReference),
        "URL");
  }
}
