package jmsq.jndi;

import jakarta.jms.InvalidDestinationException;
import java.util.Hashtable;
import java.util.Iterator;
import java.util.Map;
import java.util.function.BiFunction;
import javax.naming.Binding;
import javax.naming.CompositeName;
import javax.naming.Context;
import javax.naming.InvalidNameException;
import javax.naming.Name;
import javax.naming.NameClassPair;
import javax.naming.NameNotFoundException;
import javax.naming.NameParser;
import javax.naming.NamingEnumeration;
import javax.naming.NamingException;
import javax.naming.NotContextException;
import javax.naming.OperationNotSupportedException;
import jmsq.message.JmsqDestination;

/** A flat set of names that cannot be changed. Any thread may call it. */
final class ReadOnlyContext implements Context {
  // As in ActiveMQ and Artemis, these name a destination that the environment does not list.
  private static final String ANY_QUEUE = "dynamicQueues/";
  private static final String ANY_TOPIC = "dynamicTopics/";

  private final Map<String, Object> bindings;
  private final Hashtable<Object, Object> environment;

  ReadOnlyContext(Map<String, Object> bindings, Hashtable<?, ?> environment) {
    this.bindings = bindings;
    this.environment = new Hashtable<>(environment);
  }

  private static NamingException readOnly() {
    return new OperationNotSupportedException(
        "This context is read-only. Add the name to jndi.properties.");
  }

  private <T> NamingEnumeration<T> listAs(String name, BiFunction<String, Object, T> describe)
      throws NamingException {
    if (!name.isEmpty()) {
      lookup(name);
      throw new NotContextException(name);
    }
    Iterator<T> items =
        bindings.entrySet().stream()
            .map(entry -> describe.apply(entry.getKey(), entry.getValue()))
            .iterator();
    return new NamingEnumeration<>() {
      @Override
      public boolean hasMore() {
        return items.hasNext();
      }

      @Override
      public boolean hasMoreElements() {
        return hasMore();
      }

      @Override
      public T next() {
        return items.next();
      }

      @Override
      public T nextElement() {
        return next();
      }

      @Override
      public void close() {}
    };
  }

  @Override
  public Object lookup(String name) throws NamingException {
    Object bound = name.isEmpty() ? new ReadOnlyContext(bindings, environment) : bindings.get(name);
    if (bound != null) {
      return bound;
    }
    if (!name.startsWith(ANY_QUEUE) && !name.startsWith(ANY_TOPIC)) {
      throw new NameNotFoundException(
          "\""
              + name
              + "\" is not among the connectionFactory., queue. and topic. entries: "
              + bindings.keySet());
    }
    try {
      return JmsqDestination.named(
          name.substring(name.indexOf('/') + 1), name.startsWith(ANY_TOPIC));
    } catch (InvalidDestinationException e) {
      throw new InvalidNameException(e.getMessage());
    }
  }

  @Override
  public Object lookup(Name name) throws NamingException {
    return lookup(name.toString());
  }

  @Override
  public Object lookupLink(String name) throws NamingException {
    return lookup(name);
  }

  @Override
  public Object lookupLink(Name name) throws NamingException {
    return lookup(name);
  }

  @Override
  public NamingEnumeration<NameClassPair> list(String name) throws NamingException {
    return listAs(name, Binding::new);
  }

  @Override
  public NamingEnumeration<NameClassPair> list(Name name) throws NamingException {
    return list(name.toString());
  }

  @Override
  public NamingEnumeration<Binding> listBindings(String name) throws NamingException {
    return listAs(name, Binding::new);
  }

  @Override
  public NamingEnumeration<Binding> listBindings(Name name) throws NamingException {
    return listBindings(name.toString());
  }

  @Override
  public NameParser getNameParser(String name) {
    return CompositeName::new;
  }

  @Override
  public NameParser getNameParser(Name name) {
    return CompositeName::new;
  }

  @Override
  public Name composeName(Name name, Name prefix) throws NamingException {
    return ((Name) prefix.clone()).addAll(name);
  }

  @Override
  public String composeName(String name, String prefix) throws NamingException {
    return composeName(new CompositeName(name), new CompositeName(prefix)).toString();
  }

  @Override
  public Object addToEnvironment(String key, Object value) {
    return environment.put(key, value);
  }

  @Override
  public Object removeFromEnvironment(String key) {
    return environment.remove(key);
  }

  @Override
  public Hashtable<?, ?> getEnvironment() {
    return new Hashtable<>(environment);
  }

  @Override
  public String getNameInNamespace() {
    return "";
  }

  @Override
  public void close() {}

  @Override
  public void bind(String name, Object object) throws NamingException {
    throw readOnly();
  }

  @Override
  public void bind(Name name, Object object) throws NamingException {
    throw readOnly();
  }

  @Override
  public void rebind(String name, Object object) throws NamingException {
    throw readOnly();
  }

  @Override
  public void rebind(Name name, Object object) throws NamingException {
    throw readOnly();
  }

  @Override
  public void unbind(String name) throws NamingException {
    throw readOnly();
  }

  @Override
  public void unbind(Name name) throws NamingException {
    throw readOnly();
  }

  @Override
  public void rename(String from, String to) throws NamingException {
    throw readOnly();
  }

  @Override
  public void rename(Name from, Name to) throws NamingException {
    throw readOnly();
  }

  @Override
  public Context createSubcontext(String name) throws NamingException {
    throw readOnly();
  }

  @Override
  public Context createSubcontext(Name name) throws NamingException {
    throw readOnly();
  }

  @Override
  public void destroySubcontext(String name) throws NamingException {
    throw readOnly();
  }

  @Override
  public void destroySubcontext(Name name) throws NamingException {
    throw readOnly();
  }
}
