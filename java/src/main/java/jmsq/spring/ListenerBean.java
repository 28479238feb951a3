package jmsq.spring;

import jakarta.jms.Message;
import jakarta.jms.Session;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.function.Consumer;
import org.springframework.aop.Advisor;
import org.springframework.aop.PointcutAdvisor;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.jms.listener.adapter.AbstractAdaptableMessageListener;
import org.springframework.jms.listener.adapter.MessageListenerAdapter;
import org.springframework.jms.listener.adapter.MessagingMessageListenerAdapter;
import org.springframework.messaging.handler.invocation.InvocableHandlerMethod;
import org.springframework.transaction.interceptor.TransactionInterceptor;
import org.springframework.util.ReflectionUtils;

/**
 * The transactional proxy behind a container's listener. Spring has no public way to it from an
 * adapter, nor to the sending of a reply, so this is where their private parts are named.
 *
 * @param adapter that of a {@code @JmsListener} method, or null
 */
record ListenerBean(
    Advised proxy, MessagingMessageListenerAdapter adapter, InvocableHandlerMethod handler) {
  private static final Method SEND_REPLY =
      ReflectionUtils.findMethod(
          AbstractAdaptableMessageListener.class,
          "handleResult",
          Object.class,
          Message.class,
          Session.class);

  static {
    ReflectionUtils.makeAccessible(SEND_REPLY);
  }

  /** Gives null for a listener that asks for no transaction. */
  static ListenerBean of(Object listener) {
    if (listener instanceof MessagingMessageListenerAdapter adapter) {
      InvocableHandlerMethod handler = (InvocableHandlerMethod) field(adapter, "handlerMethod");
      Advised proxy = transactionalProxy(handler.getBean(), handler.getMethod());
      return proxy == null ? null : new ListenerBean(proxy, adapter, handler);
    }
    Object bean =
        listener instanceof MessageListenerAdapter ? field(listener, "delegate") : listener;
    Advised proxy = transactionalProxy(bean, null);
    return proxy == null ? null : new ListenerBean(proxy, null, null);
  }

  /** Of the object that the proxy calls. */
  Class<?> type() {
    Object target = AopProxyUtils.getSingletonTarget(proxy);
    return target != null ? target.getClass() : Object.class;
  }

  /** Gives the proxy its advice, and keeps the adapter from sending a reply a second time. */
  void advise() {
    if (proxy.indexOf(ListenerCall.ADVICE) < 0) {
      proxy.addAdvice(ListenerCall.ADVICE);
    }
    if (adapter != null) {
      adapter.setHandlerMethod(
          new InvocableHandlerMethod(handler) {
            @Override
            public Object invoke(
                org.springframework.messaging.Message<?> message, Object... provided)
                throws Exception {
              Object result = handler.invoke(message, provided);
              return ListenerCall.hasReplied() ? null : result;
            }
          });
    }
  }

  /** What sends a result as the reply, or null if only the adapter can. */
  Consumer<Object> replier(Message request, Session session) {
    return adapter == null
        ? null
        : result -> ReflectionUtils.invokeMethod(SEND_REPLY, adapter, result, request, session);
  }

  /** With no method, any will do. One proxy may wrap another. */
  private static Advised transactionalProxy(Object bean, Method method) {
    if (!(bean instanceof Advised proxy)) {
      return null;
    }
    return Arrays.stream(proxy.getAdvisors()).anyMatch(advisor -> begins(advisor, proxy, method))
        ? proxy
        : transactionalProxy(AopProxyUtils.getSingletonTarget(proxy), method);
  }

  private static boolean begins(Advisor advisor, Advised proxy, Method method) {
    return advisor.getAdvice() instanceof TransactionInterceptor
        && (method == null
            || !(advisor instanceof PointcutAdvisor choosy)
            || choosy.getPointcut().getMethodMatcher().matches(method, proxy.getTargetClass()));
  }

  private static Object field(Object owner, String name) {
    return new DirectFieldAccessor(owner).getPropertyValue(name);
  }
}
